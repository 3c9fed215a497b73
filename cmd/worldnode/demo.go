package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/browser"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/demo"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/pause"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/play"
)

const demoPause = 350 * time.Millisecond

func (c *cli) demoCommand() *cobra.Command {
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
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, log := cmd.Context(), slog.New(slog.DiscardHandler)
			if cmd.Flags().Changed("log-level") {
				log = c.logger()
			}
			if playable {
				return c.play(ctx, log, noOpen)
			}
			step := ""
			return demo.Run(ctx, log, func(line demo.Line) error {
				switch {
				case c.json:
					c.out.json(line)
				case line.Step == "":
					c.out.say("%s", line.Text)
				case line.Step == step:
					c.out.say("%-9s%-9s%s", "", line.Player, line.Text)
				default:
					c.out.say("%-9s%-9s%s", line.Step, line.Player, line.Text)
				}
				step = line.Step
				if err := c.out.flush(); err != nil || fast {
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

func (c *cli) play(ctx context.Context, log *slog.Logger, noOpen bool) error {
	return play.Serve(ctx, log, func(address string) error {
		c.tell(params{"url": address, "max_players": play.MaxPlayers}, "Play at %s", address)
		if !c.json {
			c.out.say("Each tab is a player with a node of its own, up to %d. Ctrl-C ends the demo.", play.MaxPlayers)
		}
		if err := c.out.flush(); err != nil || noOpen || c.json || !term.IsTerminal(int(os.Stdout.Fd())) {
			return err
		}
		if err := browser.Open(address); err != nil {
			c.note("No browser could be started (%v). Open that address yourself.", err)
		}
		return nil
	})
}
