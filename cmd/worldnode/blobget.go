package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/filesync"
)

func blobGetCommand(env *environment) *cobra.Command {
	var room string
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "get CID [FILE]",
		Short: "Fetch a blob into a file",
		Long: `Write a blob to FILE, or to standard output. If this node lacks it, it is fetched
from any member that has it, and verified. A fetch that is interrupted goes on
from where it stopped the next time.`,
		Example: `  worldnode blob get bafkrei… tree.glb`,
		Args:    argCount(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := blob.Parse(args[0])
			if err != nil {
				return err
			}
			path := append(args, "-")[1]
			if path == "-" && (env.out.asJSON || term.IsTerminal(int(os.Stdout.Fd()))) {
				return node.ErrInvalid.Errorf("name a FILE to write the blob to; it goes to standard output only without --json, and not to a terminal")
			}
			got := remote.Blob{CID: id.String()}
			err = writeOutput(path, func(to io.Writer) error {
				return env.nodes.withRoom(cmd.Context(), access{network: &network}, room, func(conn *connection, status remote.RoomStatus) (err error) {
					got.Size, err = getBlob(cmd.Context(), env.stderr, conn, status.Room, got.CID, to)
					return err
				})
			})
			if err == nil && path != "-" {
				env.out.result(got, "Wrote %s to %s.", describeSize(got.Size), path)
			}
			return err
		},
		ValidArgsFunction: completeFiles,
	}
	addRoomFlag(env.complete, cmd, &room)
	network.addListen(cmd)
	return cmd
}

func getBlob(ctx context.Context, stderr *diagnostics, conn *connection, room, cid string, to io.Writer) (int64, error) {
	var content countingReader
	var size atomic.Int64 // set once the node has it all
	defer stderr.showProgress(ctx, func(ctx context.Context) string {
		if size.Load() > 0 {
			return describeTransfer("Writing", content.read.Load(), size.Load())
		}
		s, _ := call[struct{ Received, Size int64 }](ctx, conn.Client, "blob.status", params{"room": room, "cid": cid}) // the fetch reports any failure
		return describeTransfer("Fetching", s.Received, s.Size)
	})()
	body, length, err := conn.OpenBlob(ctx, room, cid)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	content.Reader = body
	size.Store(length)
	return io.Copy(to, &content)
}

// writeOutput has write fill a file, which appears only once it is whole. With "-" it is stdout.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(stdoutWriter{})
	}
	var file *os.File
	info, err := os.Stat(path)
	special := err == nil && !info.Mode().IsRegular() // a device or a pipe cannot be replaced
	if special {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else {
		file, err = os.OpenFile(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".part"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	}
	if err != nil {
		return node.ErrInvalid.Errorf("cannot write %s: %w; choose another file", path, input.WithoutPath(err))
	}
	if special {
		return errors.Join(write(file), file.Close())
	}
	if err := write(file); err != nil {
		return errors.Join(err, filesync.Discard(file))
	}
	return filesync.Commit(file, path)
}

// stdoutWriter is for output too large to hold back.
type stdoutWriter struct{}

func (stdoutWriter) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if err != nil {
		err = outputError{err}
	}
	return n, err
}
