package main

import (
	"reflect"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
)

// networkFlags belong to every command that can put a node on the network.
type networkFlags struct {
	name   string
	listen []string
	reach  node.ReachOptions
	upload uploadRate
}

func (f *networkFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "name", "", "the `NAME` that other members see (default: the last one)")
	cmd.Flags().Var(&f.upload, "upload", "the most that realtime keys may take of the uplink, such as 2Mbit; 0 is no limit (default: 800kbit, and none for a host)")
	f.addReach(cmd)
}

var reachFlags = []string{"internet", "announce", "relay", "portmap", "mdns", "dht", "bootstrap"}

func (f *networkFlags) addReach(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.listen, "listen", nil, "listen for members on `MULTIADDR`, or none; repeatable (default: TCP and QUIC, on the last run's port)")
	flags.BoolVar(&f.reach.Internet, "internet", false, "connect with friends in other homes, by port mapping, the public DHT and hole punching; strangers can see your address")
	flags.StringArrayVar(&f.reach.Announce, "announce", nil, "tell members to call this public `ADDRESS` or DNS name, with or without a port; repeatable")
	flags.StringArrayVar(&f.reach.Relays, "relay", nil, "take calls through the standalone relay that printed `PASS`; repeatable")
	flags.BoolVar(&f.reach.PortMap, "portmap", false, "ask the router to forward the node's port, by UPnP or NAT-PMP")
	flags.BoolVar(&f.reach.MDNS, "mdns", false, "find members on the local network")
	flags.BoolVar(&f.reach.DHT, "dht", false, "find members whose addresses have all changed, in the public DHT or that of --bootstrap")
	flags.StringArrayVar(&f.reach.Bootstrap, "bootstrap", nil, "for --internet or --dht, use the private DHT that has a node at `MULTIADDR`; repeatable")
}

// addListen is for a command that goes online only in passing. It keeps the other flags out of its help.
func (f *networkFlags) addListen(cmd *cobra.Command) {
	f.addReach(cmd)
	for _, flag := range reachFlags {
		must(cmd.Flags().MarkHidden(flag))
	}
}

func (f *networkFlags) given() bool { return !reflect.DeepEqual(*f, networkFlags{}) }

func (f *networkFlags) applyTo(opts *node.Options) {
	opts.Name, opts.Listen, opts.Reach, opts.Upload = f.name, f.listen, f.reach, int64(f.upload)
}
