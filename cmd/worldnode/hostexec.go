package main

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/supervise"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
)

// runProgram runs a host's --exec until ctx ends. The two variables that it is given are those of --data and --room, so commands work in it too.
func runProgram(ctx context.Context, env *environment, n *node.Node, command string, room *node.Room) {
	log := env.stderr.logger()
	data, err := filepath.Abs(env.folder.path)
	if err != nil {
		log.Error("the program cannot be started", "err", err)
		return
	}
	preferred := func(m node.Member) bool { return m.ID == n.ID() && (m.Host || m.Role >= routes.Admin) }
	if !slices.ContainsFunc(room.Members(), preferred) {
		log.Warn("this host is not preferred, so the program simulates only the maps whose election the host happens to win; have an admin run `worldnode member host` for it", "room", room.ID(), "member", n.ID())
	}
	supervise.Program{Command: command, Env: []string{"WORLDNODE_DATA=" + data, "WORLDNODE_ROOM=" + room.ID()}, Log: log}.Run(ctx)
}
