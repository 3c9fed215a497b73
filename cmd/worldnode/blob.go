package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

func blobCommand(env *environment) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "blob",
		Short: "Store and fetch large files by their CID",
		Example: `  worldnode blob put tree.glb --key world:assets:tree
  worldnode blob get bafkrei… tree.glb`,
	}
	return withCommands(cmd, blobPutCommand(env), blobGetCommand(env), blobCollectCommand(env))
}

func blobPutCommand(env *environment) *cobra.Command {
	var place placeFlags
	var key string
	cmd := &cobra.Command{
		Use:   "put FILE",
		Short: "Store a file, and print its CID",
		Long: `Store a file, or with - standard input, in this node's copy of a room.

A blob that no value links to is removed after an hour. --key writes the link.
Other members fetch it from this node while it is running; a host does so at once.`,
		Example: `  worldnode blob put tree.glb --key world:assets:tree`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if key != "" {
				if err := roles.CheckKey(key); err != nil {
					return err
				}
			}
			file, size, err := openBlobFile(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return env.nodes.inPlace(cmd.Context(), access{create: true}, place, func(conn *connection, at remote.Place) error {
				return putBlob(cmd.Context(), env, conn, at, &countingReader{Reader: file}, size, key)
			})
		},
		ValidArgsFunction: completeFiles,
	}
	addPlaceFlags(env.complete, cmd, &place)
	cmd.Flags().StringVar(&key, "key", "", "set `KEY` to a link to the blob")
	return cmd
}

// openBlobFile returns a size of 0 for a pipe.
func openBlobFile(path string) (file *os.File, size int64, err error) {
	file = os.Stdin
	if path != "-" {
		file, err = os.Open(path)
	}
	var info fs.FileInfo
	if err == nil {
		info, err = file.Stat()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, 0, node.ErrNotFound.Errorf("there is no file %s", path)
	case err != nil:
		err = node.ErrInvalid.Errorf("cannot read %s: %w", inputName(path), input.WithoutPath(err))
	case info.IsDir():
		err = node.ErrInvalid.Errorf("%s is a folder; name a file", path)
	case info.Size() > node.MaxBlobSize:
		err = node.ErrTooLarge.Errorf("%s has %s and the limit is %s; split it", inputName(path), describeSize(info.Size()), describeSize(node.MaxBlobSize))
	default:
		return file, info.Size(), nil
	}
	_ = file.Close() // it may not be open
	return nil, 0, err
}

func putBlob(ctx context.Context, env *environment, conn *connection, at remote.Place, content *countingReader, size int64, key string) error {
	if key != "" {
		if err := conn.mayWrite(ctx, key); err != nil {
			return err
		}
	}
	stop := env.stderr.showProgress(ctx, func(context.Context) string { return describeTransfer("Storing", content.read.Load(), size) })
	put, err := unlessInterrupted(ctx, func() (remote.Blob, error) { return conn.PutBlob(ctx, at.Room, content) })
	stop()
	if err == nil && key != "" {
		err = linkBlob(ctx, conn, key, put.CID)
	}
	if err != nil {
		return err
	}
	env.out.result(put, "%s", put.CID)
	if key == "" {
		env.out.remark("Stored %s in the room %q. It is removed in an hour unless a value links to it; --key writes one.", describeSize(put.Size), at.Name)
	} else {
		env.out.remark("Stored %s in the room %q, and linked %s to it.", describeSize(put.Size), at.Name, plain.Word(key))
	}
	return nil
}

// linkBlob writes a batch, which refuses a realtime key: that would leave with this command.
func linkBlob(ctx context.Context, conn *connection, key, cid string) error {
	id, err := blob.Parse(cid)
	if err == nil {
		err = conn.Call(ctx, "batch", params{"writes": []params{{"key": key, "value": id.Link()}}}, nil)
	}
	if reasonOf(err) == string(node.ErrInvalid) {
		return node.ErrInvalid.Errorf("%s is a realtime key, so its link would not be stored; give --key a durable one, such as world:assets:NAME", plain.Word(key))
	}
	return err
}

// gracePeriod is the value of --grace, which may also be 0.
type gracePeriod struct{ lifetime }

func (g *gracePeriod) String() string { return (time.Duration(g.lifetime) * time.Second).String() }

func (g *gracePeriod) Set(text string) error {
	if d, err := time.ParseDuration(text); err == nil && d == 0 {
		g.lifetime = 0
		return nil
	}
	return g.lifetime.Set(text)
}

func blobCollectCommand(env *environment) *cobra.Command {
	grace := gracePeriod{lifetime(node.BlobGrace / time.Second)}
	cmd := &cobra.Command{
		Use:   "collect",
		Short: "Remove the blobs that nothing links to",
		Long: `Remove this node's blobs that no value links to, nor any write that an undo could
bring back. A running node does this by itself every hour.`,
		Example: `  worldnode blob collect --grace 0`,
		Args:    argCount(0, 0),
	}
	cmd.Flags().Var(&grace, "grace", "keep those stored less than `DURATION` ago")
	return runInRoom(env, cmd, func(ctx context.Context, conn *connection, room remote.RoomStatus, _ []string) error {
		gone, err := call[struct {
			Removed int   `json:"removed"`
			Size    int64 `json:"size"`
		}](ctx, conn.Client, "blob.collect", params{"room": room.Room, "grace_s": int64(grace.lifetime)})
		if err == nil {
			env.out.result(gone, "Removed %s, %s, from the room %q.", count(gone.Removed, "blob"), describeSize(gone.Size), room.Name)
		}
		return err
	})
}

// countingReader counts what is read through it.
type countingReader struct {
	io.Reader
	read atomic.Int64
}

func (m *countingReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.read.Add(int64(n))
	return n, err
}

func describeTransfer(verb string, done, total int64) string {
	if total <= 0 {
		return fmt.Sprintf("%s: %s", verb, describeSize(done))
	}
	return fmt.Sprintf("%s: %s of %s, %d%%", verb, describeSize(done), describeSize(total), done*100/total)
}

func describeSize(n int64) string {
	switch {
	case n < 1<<10:
		return count(int(n), "byte")
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}
