package hosting

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/supervise"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
)

// RunProgram keeps a shell command running beside a host until ctx ends. dir is the host's data folder, and has its status.json.
// The two variables that the command is given are those of --data and --room, so worldnode's commands work in it too.
func RunProgram(ctx context.Context, n *node.Node, room *node.Room, dir, command string, log *slog.Logger) {
	data, err := filepath.Abs(dir)
	if err != nil {
		log.Error("the program cannot be started", "err", err)
		return
	}
	const dedicated = true // as every host is
	preferred := func(m node.Member) bool { return m.ID == n.ID() && roles.Preferred(m.Host, dedicated, m.Role) }
	if !slices.ContainsFunc(room.Members(), preferred) {
		log.Warn("this host is not preferred, so the program simulates only the maps whose election the host happens to win; have an admin run `worldnode member host` for it", "room", room.ID(), "member", n.ID())
	}
	supervise.Program{Command: command, Env: []string{"WORLDNODE_DATA=" + data, "WORLDNODE_ROOM=" + room.ID()}, Log: log}.Run(ctx)
}
