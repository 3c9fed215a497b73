package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/worldnode/worldnode/node/internal/relay"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

const (
	maxRelayAllowed = 4096
	// minRelayRate leaves room for the heartbeats of a few links.
	minRelayRate = 16 << 10
)

// RelayOptions says how to open a Relay. Only Dir is required.
type RelayOptions struct {
	// Dir holds relay.json, which has the relay's keys, and relay-rooms. A node may use the same folder.
	Dir string
	// Listen and Loopback are as in Options.
	Listen   []string
	Loopback bool
	// Reach is too, except that its Relays are not used, that Internet is refused, and that with DHT the relay serves a private one.
	Reach ReachOptions
	// Allow, if it has any, holds the ids of the only members for whom the pass works.
	Allow []string
	// Rate and PeerRate cap the bytes a second that are carried, in all and from one node. 0 is no cap.
	Rate, PeerRate int64
	// NewPass ends the pass of earlier runs.
	NewPass bool
	// Logger takes warnings and debug records. Nil discards them.
	Logger *slog.Logger
}

func (o RelayOptions) config() (replicate.Config, error) {
	cfg := o.Reach.config(o.Listen, o.Loopback, o.Logger)
	switch {
	case o.Dir == "":
		return cfg, ErrInvalid.Errorf("a relay needs a folder")
	case o.Reach.Internet:
		return cfg, ErrInvalid.Errorf("a relay needs a public address of its own, so Internet is not for it; use Announce or PortMap")
	case len(o.Allow) > maxRelayAllowed:
		return cfg, ErrTooLarge.Errorf("--allow takes at most %d members; leave it out to go by the pass alone", maxRelayAllowed)
	case min(cmp.Or(o.Rate, minRelayRate), cmp.Or(o.PeerRate, minRelayRate)) < minRelayRate:
		return cfg, ErrInvalid.Errorf("--rate and --peer-rate are bytes a second, and no link lasts under 16KiB; write a size such as 1MB")
	}
	cfg.Standalone = &replicate.Standalone{Rate: o.Rate, PeerRate: o.PeerRate}
	for _, id := range o.Allow {
		member, err := roles.ParseMember(id)
		if err != nil {
			return cfg, fmt.Errorf("--allow: %w; `worldnode name` shows a node's id", err)
		}
		cfg.Standalone.Allow = append(cfg.Standalone.Allow, member)
	}
	return cfg, cfg.Check()
}

// Relay carries calls between members who cannot reach each other. It holds only
// its rooms' memberships, and cannot read what it carries. It is safe for concurrent use.
type Relay struct {
	id    string
	net   *replicate.Network
	close func() error
}

// OpenRelay starts a relay. A failed one leaves nothing running.
func OpenRelay(opts RelayOptions) (*Relay, error) {
	cfg, err := opts.config()
	if err != nil {
		return nil, err
	}
	keys, err := relay.Open(opts.Dir, opts.NewPass)
	if err != nil {
		return nil, err
	}
	cfg.Identity, cfg.Standalone.Key, cfg.Port = roles.NewIdentity([32]byte(keys.Seed)), [16]byte(keys.Key), keys.Port
	cfg.Standalone.Rosters = keys.Rosters(cfg.Log)
	net, err := replicate.Listen(cfg)
	if err != nil {
		return nil, errors.Join(err, keys.Close())
	}
	r := &Relay{cfg.Identity.Member().String(), net, sync.OnceValue(func() error { return errors.Join(net.Close(), keys.Close()) })}
	switch port := net.Port(); {
	case port != 0 && keys.Port != 0 && port != keys.Port:
		err = ErrTaken.Errorf("the port %d, which this relay's pass names, is in use; stop the program that has it, or choose another with --listen", keys.Port)
	case len(net.Addrs()) == 0:
		err = ErrInvalid.Errorf("a relay must listen somewhere; leave out --listen none")
	default:
		err = keys.Store(port)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// ID returns the relay's id, as Room.Relays lists it.
func (r *Relay) ID() string { return r.id }

// Addrs returns the multiaddrs at which nodes can try to reach the relay.
func (r *Relay) Addrs() []string { return r.net.Addrs() }

// Pass returns the secret text that lets a node use the relay. With PortMap it first waits a moment for the router.
func (r *Relay) Pass(ctx context.Context) string { return r.net.Pass(ctx).String() }

// Close returns once the relay's goroutines have. Repeat calls get the same result.
func (r *Relay) Close() error { return r.close() }
