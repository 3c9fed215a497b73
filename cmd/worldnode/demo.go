package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/mdp/qrterminal/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/demo"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/ingress"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/play"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

const demoPause = 350 * time.Millisecond

func demoCommand(env *environment) *cobra.Command {
	var fast, playable, noOpen bool
	var lan lanFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch three nodes share a world, with nothing to set up",
		Long: fmt.Sprintf(`Start three nodes on loopback, drive them through their WebSocket APIs as games
would, and print what they report. It takes about ten seconds, and removes its
temporary folders. If any step fails, so does the command.

With --play, serve a small browser game instead, until Ctrl-C. Each tab gets a
loopback node of its own, for up to %d players. Nothing is kept afterwards.
With --lan too, print a link and a QR code by which phones on this network join
as guests.`, play.MaxPlayers),
		Example: `  worldnode demo
  worldnode demo --play
  worldnode demo --play --lan`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, log := cmd.Context(), env.stderr.loggerIfAsked(cmd)
			if playable {
				return runPlay(ctx, env, log, lan, noOpen)
			}
			if lan != (lanFlags{}) {
				return usageError{errors.New("--lan is for the game that --play serves; add --play"), cmd.CommandPath()}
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
	cmd.Flags().BoolVar(&lan.on, "lan", false, "with --play, let phones on this network join")
	cmd.Flags().StringVar(&lan.address, "lan-address", "", "as --lan, but serve them at this `IP` of the machine")
	cmd.AddCommand(botsCommand())
	return cmd
}

func botsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "bots",
		Short: "Move the bots of the playable demo, as its host's program",
		Long: `Move the bots of each map that a player is in, until stopped. The host of
demo --play runs this by itself, as host --exec would. The host's data folder
and room are those of WORLDNODE_DATA and WORLDNODE_ROOM.`,
		Example: `  worldnode host --exec "worldnode demo bots"`,
		Args:    argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return unlessStopped(cmd.Context(), play.RunBots(cmd.Context()))
		},
	}
}

// lanFlags say whether, and where, the playable demo serves phones.
type lanFlags struct {
	on      bool
	address string
}

// resolve returns the address to serve them at, which is not valid if they were not asked for.
func (f lanFlags) resolve(loopback bool) (netip.Addr, error) {
	switch {
	case f.address != "":
		addr, err := netip.ParseAddr(f.address)
		if err != nil || addr.IsUnspecified() || addr.Zone() != "" {
			return addr, node.ErrInvalid.Errorf("--lan-address %.60q is not one address of this machine, such as 192.168.1.20", f.address)
		}
		if loopback && !addr.IsLoopback() {
			return addr, node.ErrInvalid.Errorf("--lan-address %s is beyond --loopback; leave one of them out", addr)
		}
		return addr, nil
	case !f.on:
		return netip.Addr{}, nil
	case loopback:
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), nil
	}
	addr, err := ingress.FindLAN()
	if err != nil {
		return addr, fmt.Errorf("--lan: %w; connect it to the phone's network, or name its address there with --lan-address", err)
	}
	return addr, nil
}

func runPlay(ctx context.Context, env *environment, log *slog.Logger, lan lanFlags, noOpen bool) error {
	address, err := lan.resolve(env.folder.loopback)
	if err != nil {
		return err
	}
	return play.Serve(ctx, log, address, func(links play.Links) error {
		result := params{"url": links.Tabs, "max_players": play.MaxPlayers}
		if links.Guests != "" {
			result["guest_url"] = links.Guests
		}
		env.out.result(result, "Play at %s", links.Tabs)
		env.out.line("Each tab is a player with a node of its own, up to %d. Ctrl-C ends the demo.", play.MaxPlayers)
		if links.Guests != "" && !env.out.asJSON {
			env.out.line("")
			printQRCode(env.out, links.Guests)
			env.out.line("On a phone on this network, scan the code or open %s", links.Guests)
			env.out.line("Anyone there who has the link can play, and nothing on the way is encrypted.")
		}
		return flushAndBrowse(env, links.Tabs, noOpen)
	})
}

// printQRCode draws the code's light squares, so on a terminal it asks for white on black, whatever the theme.
func printQRCode(out io.Writer, text string) {
	var code strings.Builder
	qrterminal.GenerateHalfBlock(text, qrterminal.L, &code)
	format := "%s\n"
	if term.IsTerminal(int(os.Stdout.Fd())) && runtime.GOOS != "windows" { // whose older consoles print such codes as text
		format = "\x1b[97;40m%s\x1b[0m\n"
	}
	for line := range strings.Lines(code.String()) {
		fmt.Fprintf(out, format, strings.TrimSuffix(line, "\n"))
	}
}
