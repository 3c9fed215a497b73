package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/demo"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/pause"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/play"
)

const demoPause = 350 * time.Millisecond

func demoCommand(env *environment) *cobra.Command {
	var fast, playable, noOpen bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch three nodes share a world, with nothing to set up",
		Long: fmt.Sprintf(`Start three nodes on loopback, drive them through their WebSocket APIs as games
would, and print what they report. It takes about ten seconds, and removes its
temporary folders. If any step fails, so does the command.

With --play, serve a small browser game instead, until Ctrl-C. Each tab gets a
loopback node of its own, for up to %d players. Nothing is kept afterwards.`, play.MaxPlayers),
		Example: `  worldnode demo
  worldnode demo --play`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, log := cmd.Context(), env.stderr.loggerIfAsked(cmd)
			if playable {
				return runPlay(ctx, env, log, noOpen)
			}
			step := ""
			return demo.Run(ctx, log, func(line demo.Line) error {
				env.out.json(line)
				switch line.Step {
				case "":
					env.out.line("%s", line.Text)
				case step:
					env.out.line("%-9s%-9s%s", "", line.Player, line.Text)
				default:
					env.out.line("%-9s%-9s%s", line.Step, line.Player, line.Text)
				}
				step = line.Step
				if err := env.out.flush(); err != nil || fast {
					return err
				}
				return pause.For(ctx, demoPause)
			})
		},
	}
	cmd.Flags().BoolVar(&fast, "fast", false, "do not pause between lines")
	cmd.Flags().BoolVar(&playable, "play", false, "serve a game to play in a browser")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "with --play, only print the address")
	return cmd
}

func runPlay(ctx context.Context, env *environment, log *slog.Logger, noOpen bool) error {
	return play.Serve(ctx, log, func(address string) error {
		env.out.result(params{"url": address, "max_players": play.MaxPlayers}, "Play at %s", address)
		env.out.line("Each tab is a player with a node of its own, up to %d. Ctrl-C ends the demo.", play.MaxPlayers)
		return flushAndBrowse(env, address, noOpen)
	})
}
