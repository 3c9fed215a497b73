package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/systemd"
	"github.com/worldnode/worldnode/node"
)

type relayFlags struct {
	network        networkFlags
	allow          []string
	rate, peerRate byteSize
	newPass        bool
	parentPID      int
}

// relayReady is what `relay --json` prints.
type relayReady struct {
	Ready bool     `json:"ready"`
	Relay string   `json:"relay"`
	Pass  string   `json:"pass"`
	Addrs []string `json:"addrs"`
	PID   int      `json:"pid"`
}

func relayCommand(env *environment) *cobra.Command {
	f := relayFlags{rate: 32 << 20, peerRate: 4 << 20}
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Carry calls between players who cannot reach each other",
		Long: `Run a relay, on a machine with a public address, for rooms in which no member has
one. It knows who those rooms' members are, and cannot read what it carries.

It prints a pass. A room's admin gives that to --relay or to room settings
--relays, and every member then uses the relay for as long as it is a member. The
relay's key is in DIR/relay.json.`,
		Example: `  worldnode relay --announce relay.example.org
  worldnode relay --rate 10MB --peer-rate 1MB --allow 12D3KooW…`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop, err := untilParentEnds(cmd, f.parentPID)
			if err != nil {
				return err
			}
			defer stop()
			return runRelay(ctx, env, f)
		},
	}
	flags, reach := cmd.Flags(), &f.network.reach
	flags.StringArrayVar(&f.network.listen, "listen", nil, "listen on `MULTIADDR`; repeatable (default: TCP and QUIC, on the first run's port)")
	flags.StringArrayVar(&reach.Announce, "announce", nil, "put this public `ADDRESS` or DNS name in the pass, with or without a port; repeatable")
	flags.BoolVar(&reach.PortMap, "portmap", false, "ask the router to forward the relay's port, by UPnP or NAT-PMP")
	flags.BoolVar(&reach.DHT, "dht", false, "also be a node of a private DHT, for others' --bootstrap")
	flags.StringArrayVar(&reach.Bootstrap, "bootstrap", nil, "join the private DHT that has a node at `MULTIADDR`; repeatable")
	flags.StringArrayVar(&f.allow, "allow", nil, "let the pass work only for this `MEMBER` id; repeatable")
	flags.Var(&f.rate, "rate", "the most that is carried each second, in all; 0 is no limit")
	flags.Var(&f.peerRate, "peer-rate", "the most that is carried each second from one node; 0 is no limit")
	flags.BoolVar(&f.newPass, "new-pass", false, "make a new pass, and end the old one")
	flags.IntVar(&f.parentPID, "parent-pid", 0, "stop when the process `PID` ends")
	return cmd
}

func runRelay(ctx context.Context, env *environment, f relayFlags) error {
	if env.folder.path == "" {
		return errNoDataDir
	}
	relay, err := node.OpenRelay(node.RelayOptions{
		Dir: env.folder.path, Listen: f.network.listen, Loopback: env.folder.loopback, Reach: f.network.reach,
		Allow: f.allow, Rate: int64(f.rate), PeerRate: int64(f.peerRate), NewPass: f.newPass, Logger: env.stderr.logger(),
	})
	if err != nil {
		return err
	}
	defer relay.Close()
	status := relayReady{Ready: true, Relay: relay.ID(), Pass: relay.Pass(ctx), PID: os.Getpid()}
	for _, addr := range relay.Addrs() {
		status.Addrs = append(status.Addrs, addr+"/p2p/"+status.Relay)
	}
	lifecycle := lifecycleLog{env.stderr.logger(), true}
	lifecycle.record(systemd.Ready, "ready", "relay", status.Relay, "listening", relay.Addrs())
	env.out.json(status)
	env.out.table(append(labelled("listening", status.Addrs), []string{"pass", status.Pass})...)
	env.out.line("Ready. A room's admin gives the pass to --relay. Ctrl-C stops the relay.")
	if err := env.out.flush(); err != nil {
		return err
	}
	<-ctx.Done()
	lifecycle.record(systemd.Stopping, "stopping", "why", context.Cause(ctx))
	return nil
}
