package main

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/demo"
)

const demoPause = 350 * time.Millisecond

func (c *cli) demoCommand() *cobra.Command {
	var fast bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch three nodes share a world, with nothing to set up",
		Long: `Start three nodes on loopback, drive them through their WebSocket APIs as games
would, and print what they report. It takes about ten seconds, and removes its
temporary folders. If any step fails, so does the command.`,
		Example: `  worldnode demo`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, log := cmd.Context(), slog.New(slog.DiscardHandler)
			if cmd.Flags().Changed("log-level") {
				log = c.logger()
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
				return sleep(ctx, demoPause)
			})
		},
	}
	cmd.Flags().BoolVar(&fast, "fast", false, "do not pause between lines")
	return cmd
}
