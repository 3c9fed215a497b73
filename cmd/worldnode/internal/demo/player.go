package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

type params map[string]any

// sighting is a key as a player's watch last showed it.
type sighting struct {
	remote.Entry
	at time.Time
}

// world is what a game would know from watching every key.
type world struct {
	mapID string
	keys  map[string]sighting
}

// player is a node, and a game that knows it only through its sidecar.
type player struct {
	name, dir string
	log       *slog.Logger

	id        string
	node      *node.Node // nil while stopped
	server    *sidecar.Server
	client    *remote.Client
	following sync.WaitGroup

	mu      sync.Mutex
	world   world
	changed chan struct{} // holds a token when world has changed
}

// start leaves whatever it has started for stop, even if it fails.
func (p *player) start(ctx context.Context) (err error) {
	if p.node, err = node.Open(node.Options{Dir: p.dir, Name: p.name, Loopback: true, Logger: p.log}); err != nil {
		return err
	}
	if p.server, err = sidecar.Start(p.node, sidecar.Options{Addr: "127.0.0.1:0", Logger: p.log}); err != nil {
		return err
	}
	info := p.server.Info()
	if p.client, err = remote.Dial(ctx, info.API, info.Token, remote.Options{Game: true}); err != nil {
		return err
	}
	p.id, p.world, p.changed = p.client.Member(), world{keys: map[string]sighting{}}, make(chan struct{}, 1)
	p.following.Go(p.follow)
	return p.call(ctx, "watch", params{"prefix": ""}, nil)
}

func (p *player) stop() (err error) {
	if p.client != nil {
		p.client.Close()
		p.following.Wait()
	}
	if p.server != nil {
		err = p.server.Close()
	}
	if p.node != nil {
		err = errors.Join(err, p.node.Close())
	}
	p.client, p.server, p.node = nil, nil, nil
	return err
}

// follow keeps p.world up to date until the client is closed.
func (p *player) follow() {
	var loading world
	for {
		n, err := p.client.Next(context.Background())
		if err != nil {
			return
		}
		var changed remote.Changed
		if n.Method == "state.changed" && n.Decode(&changed) != nil {
			return // whatever awaits the change then fails
		}
		p.mu.Lock()
		if changed.First {
			loading = world{changed.Map, map[string]sighting{}}
		}
		into := p.world.keys
		if changed.Snapshot {
			into = loading.keys
		}
		for _, e := range changed.Changes {
			if into[e.Key] = (sighting{e, time.Now()}); e.Erased {
				delete(into, e.Key)
			}
		}
		if n.Method == "state.loaded" {
			p.world = loading
		}
		p.mu.Unlock()
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

// await returns the player's world once it is as wanted.
func (p *player) await(ctx context.Context, what string, wanted func(world) bool) (world, error) {
	for {
		p.mu.Lock()
		w := world{p.world.mapID, maps.Clone(p.world.keys)}
		p.mu.Unlock()
		if wanted(w) {
			return w, nil
		}
		select {
		case <-p.changed:
		case <-ctx.Done():
			return w, fmt.Errorf("the %s never saw %s: %w", p.name, what, ctx.Err())
		}
	}
}

func (p *player) call(ctx context.Context, method string, args params, result any) error {
	if err := p.client.Call(ctx, method, args, result); err != nil {
		return fmt.Errorf("the %s's %s: %w", p.name, method, err)
	}
	return nil
}

// awaitStatus asks for the room's status until it is as wanted.
func (p *player) awaitStatus(ctx context.Context, what string, wanted func(remote.RoomStatus) bool) (remote.RoomStatus, error) {
	for {
		var s remote.RoomStatus
		if err := p.call(ctx, "room.status", params{}, &s); err != nil {
			return s, fmt.Errorf("waiting for %s: %w", what, err)
		}
		if wanted(s) {
			return s, nil
		}
		time.Sleep(2 * time.Millisecond)
	}
}
