package main

import (
	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

// networkFlags belong to every command that can put a node on the network.
type networkFlags struct {
	name   string
	listen []string
	reach  node.ReachOptions
}

func (f *networkFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "name", "", "the `NAME` that other members see (default: the last one)")
	completeWith(cmd, "name")
	f.addListen(cmd)
}

func (f *networkFlags) addListen(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.listen, "listen", nil, "listen for members on `MULTIADDR`; repeatable (default: TCP and QUIC, on the last run's port)")
	completeWith(cmd, "listen")
}

func (f *networkFlags) applyTo(opts *node.Options) {
	opts.Name, opts.Listen, opts.Reach = f.name, f.listen, f.reach
}
