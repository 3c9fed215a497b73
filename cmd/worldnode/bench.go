package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/bench"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
)

// benchDuration is the value of --duration.
type benchDuration struct{ lifetime }

func (d *benchDuration) value() time.Duration { return time.Duration(d.lifetime) * time.Second }
func (d *benchDuration) String() string       { return d.value().String() }

func (d *benchDuration) Set(text string) error {
	if d.lifetime.Set(text) != nil {
		return errors.New("write a time from 1s to 1h, such as 30s or 5m")
	}
	return nil
}

func benchCommand(env *environment) *cobra.Command {
	var plan bench.Plan
	var invite, table string
	valueSize, duration := byteSize(100), benchDuration{10}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Put moving, building bots in a room, and measure it",
		Long: `Start bots that move and build, and print the latency, loss and bandwidth between
them. Each is a node with its own identity, disk and game client, in a temporary
folder that is removed afterwards. Your data folder is not touched.

The bots make a throwaway room on loopback, unless --join gives them an invite.
They then stay members of that room for good, as "bot 1", "bot 2" and so on, and
each run adds new ones. They erase what they built when they finish.

The exit code is 1 if a write was lost, or the bots' digests differ.`,
		Example: `  worldnode bench
  worldnode bench --bots 16 --rate 60 --duration 1m
  worldnode bench --join wn1… --loopback`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, joins := cmd.Context(), cmd.Flags().Changed("join")
			plan.ValueSize, plan.Duration, plan.Loopback = int64(valueSize), duration.value(), env.folder.loopback
			plan.MovePrefix, plan.BuildPrefix = strings.TrimSpace(plan.MovePrefix), strings.TrimSpace(plan.BuildPrefix)
			err = plan.Check()
			if joins && table != "" {
				err = errors.New("--routes is for a throwaway room, and the room of --join has its own table; leave one out")
			}
			if err != nil {
				return usageError{err, cmd.CommandPath()}
			}
			if joins {
				plan.Invite, err = benchInvite(ctx, invite)
			} else {
				plan.Routes, err = readTable(ctx, table)
			}
			if err != nil {
				return err
			}
			return runBench(ctx, env, plan, env.stderr.loggerIfAsked(cmd))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&plan.Bots, "bots", 8, fmt.Sprintf("start `N` bots, from 2 to %d", bench.MaxBots))
	flags.Float64Var(&plan.Rate, "rate", 30, fmt.Sprintf("each bot's realtime writes a second, in `HZ` from 0 to %d", bench.MaxRate))
	flags.Float64Var(&plan.BuildRate, "build-rate", 2, fmt.Sprintf("each bot's durable writes a second, in `HZ` from 0 to %d", bench.MaxRate))
	flags.Var(&valueSize, "value-size", "about how large each value is, from 64 bytes to 64KiB")
	flags.Var(&duration, "duration", "how long the bots write, from 1s to 1h")
	flags.StringVar(&table, "routes", "", "give the throwaway room the route table in `FILE`")
	flags.StringVar(&invite, "join", "", "join the room of `INVITE`, or - for stdin; the bots stay members of it for good")
	flags.StringVar(&plan.MovePrefix, "move-prefix", "player:pos:", "a bot moves by writing the realtime key `PREFIX`<its id>")
	flags.StringVar(&plan.BuildPrefix, "build-prefix", "world:objects:", "a bot builds by writing the durable keys `PREFIX`<its id>:<n>")
	must(cmd.MarkFlagFilename("routes", "toml"))
	// These variables are a host's or a relay's. WORLDNODE_JOIN would fill a real room with bots.
	for _, name := range []string{"join", "routes", "rate"} {
		must(flags.SetAnnotation(name, noVariable, []string{}))
	}
	return cmd
}

// benchInvite returns the invite of --join. A room's id will not do, since the bots hold no room.
func benchInvite(ctx context.Context, text string) (string, error) {
	invite, err := pastedInvite(ctx, []string{text})
	if err != nil {
		return "", err
	}
	ticket, err := roles.ParseTicket(invite)
	if err != nil {
		return "", fmt.Errorf("--join: %w", err)
	}
	if ticket.IsPass() {
		return "", node.ErrInvalid.Errorf("--join: that is a relay's pass, not an invite; make one with `worldnode invite`")
	}
	return invite, nil
}

func runBench(ctx context.Context, env *environment, plan bench.Plan, log *slog.Logger) error {
	if plan.Invite != "" {
		env.stderr.note("%d bots are joining the room, and will stay members of it for good. They erase what they build.", plan.Bots)
	}
	var notes []string
	show, stop := env.stderr.showStages(context.WithoutCancel(ctx), "")
	report, err := bench.Run(ctx, plan, bench.Observer{
		Log:   log,
		Stage: show,
		Note:  func(text string) { notes = append(notes, text) },
	})
	stop()
	for _, text := range notes {
		env.stderr.note("%s", text)
	}
	if report == nil {
		return err
	}
	env.out.json(report)
	printBench(env.out, plan, report)
	switch {
	case report.Lost() > 0:
		return errors.Join(fmt.Errorf("%d of the deliveries never came", report.Lost()), err)
	case !report.DigestsAgree:
		return errors.Join(errors.New("the bots' digests did not come to agree"), err)
	}
	return err
}
