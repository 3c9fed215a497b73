package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/filesync"
)

// backup is what an exported identity says, less its key.
type backup struct {
	Member string
	Rooms  []wayBack
}

type wayBack struct {
	Room   string `json:"room"`
	Invite string `json:"invite"`
}

func parseBackup(text []byte) (backup, error) {
	id, err := roles.ParseIdentity(text)
	if err != nil {
		return backup{}, err
	}
	saved := backup{Member: id.Member().String(), Rooms: []wayBack{}}
	for line := range strings.Lines(string(textfile.Decode(text))) {
		if ticket, err := roles.ParseTicket(line); err == nil {
			saved.Rooms = append(saved.Rooms, wayBack{ticket.Room.String(), ticket.String()})
		}
	}
	return saved, nil
}

// rejoin fetches every room of an identity that has been imported. One that fails does not stop the rest.
func rejoin(ctx context.Context, env *environment, saved backup, network *networkFlags) error {
	notImported := node.ErrInvalid.Errorf("that is the exported identity %s, and the folder's node is not that member; first use `worldnode identity import`, and restart the node if one is running", saved.Member)
	switch {
	case len(saved.Rooms) == 0:
		return node.ErrInvalid.Errorf("that is an exported identity, and it names no room; ask a member for the output of `worldnode invite way-back`")
	case !env.folder.hasNode():
		return notImported
	}
	return env.nodes.withNode(ctx, access{network: network}, func(conn *connection) error {
		self, err := call[nodeStatus](ctx, conn.Client, "node.status", params{})
		switch {
		case err != nil:
			return err
		case self.Member != saved.Member:
			return notImported
		}
		var failures []error
		for _, room := range saved.Rooms {
			if err := joinAndSync(ctx, env, conn, room.Invite); err != nil {
				failures = append(failures, fmt.Errorf("the room %s: %w", room.Room, err))
			}
		}
		if len(failures) < len(saved.Rooms) {
			suggestRunning(env, conn)
		}
		return errors.Join(failures...)
	})
}

// writeSecret makes a file that only this user can read. A file that it replaces stays whole until the new one is.
func writeSecret(path, text string, replace bool) error {
	stat, err := os.Lstat(path)
	switch {
	case err == nil && !stat.Mode().IsRegular():
		return node.ErrInvalid.Errorf("%s is a folder, a link or a device; name a file, or - for standard output", path)
	case replace:
		err = filesync.WriteFile(path, []byte(text))
	default:
		err = filesync.WriteNewFile(path, []byte(text))
	}
	if errors.Is(err, fs.ErrExist) {
		return node.ErrTaken.Errorf("the file %s exists; name another, or add --replace", path)
	}
	if err != nil {
		return node.ErrInvalid.Errorf("cannot write %s: %w; choose another file", path, input.WithoutPath(err))
	}
	return nil
}
