package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/routes"
)

type params map[string]any

// bot is a node, and a game that plays through its sidecar.
type bot struct {
	*run
	index    int
	name, id string

	node      *node.Node
	room      *node.Room // for setting up and for counting; no timed write goes through it
	server    *sidecar.Server
	client    *remote.Client
	following sync.WaitGroup

	// moved and built count the writes that it began. They are read only once it has stopped writing.
	moved, built uint64

	mu                        sync.Mutex
	greeted                   map[*bot]bool // whose move 0 has come
	moves                     []moveTally   // by the writer's index, as are builds
	builds                    []buildTally
	moveLatency, buildLatency histogram
}

// start leaves whatever it has started for stop, even if it fails.
func (b *bot) start(ctx context.Context, dir string, log *slog.Logger) (err error) {
	guest := b.plan.Invite != "" // which must not be elected in place of a real game
	b.node, err = node.Open(node.Options{Dir: dir, Name: b.name, Loopback: b.plan.Loopback || !guest, Unwilling: guest, Logger: log})
	if err != nil {
		return err
	}
	if b.server, err = sidecar.Start(b.node, sidecar.Options{Addr: "127.0.0.1:0", Logger: log}); err != nil {
		return err
	}
	info := b.server.Info()
	b.id = b.node.ID()
	b.client, err = remote.Dial(ctx, info.API, info.Token, remote.Options{Game: true})
	return err
}

func (b *bot) stop() (err error) {
	if b.client != nil {
		b.client.Close()
		b.following.Wait()
	}
	if b.server != nil {
		err = b.server.Close()
	}
	if b.node != nil {
		err = errors.Join(err, b.node.Close())
	}
	return err
}

// enter takes the game into b.room, makes sure that it may write there, and waits for all that the room holds.
func (b *bot) enter(ctx context.Context) error {
	if _, err := b.client.EnterRoom(ctx, b.room.ID()); err != nil {
		return err
	}
	for _, use := range []struct {
		rate                    float64
		prefix, key             string
		channel                 routes.Channel
		verb, prefixFlag, unset string
	}{
		{b.plan.Rate, b.plan.MovePrefix, b.plan.moveKey(b.id), routes.Realtime, "move", "--move-prefix", "--rate 0"},
		{b.plan.BuildRate, b.plan.BuildPrefix, b.plan.buildKey(b.id, 1), routes.Durable, "build", "--build-prefix", "--build-rate 0"},
	} {
		if use.rate == 0 {
			continue
		}
		if err := b.mayWrite(ctx, use.key, use.channel); node.ReasonOf(err) != "" {
			return fmt.Errorf("the room does not let the bots %s: %w\nGive %s the prefix of a %s row that they may write, or skip that with %s",
				use.verb, err, use.prefixFlag, use.channel, use.unset)
		} else if err != nil {
			return err
		}
		if _, err := b.client.Watch(ctx, use.prefix); err != nil {
			return err
		}
	}
	return b.room.Synced(ctx)
}

// mayWrite returns an error with a reason if the key is refused, or would go by another channel.
func (b *bot) mayWrite(ctx context.Context, key string, channel routes.Channel) error {
	var answer struct {
		Allowed bool   `json:"allowed"`
		Message string `json:"message"`
	}
	if err := b.client.Call(ctx, "can_write", params{"key": key}, &answer); err != nil {
		return err
	}
	if !answer.Allowed {
		return node.ErrForbidden.Errorf("%s", answer.Message)
	}
	if routed := b.room.Routes().Resolve(key).Channel(); routed != channel {
		return node.ErrInvalid.Errorf("its route table gives %q the channel %s", key, routed)
	}
	return nil
}

// erase takes back all that the bot has built, and its position, which a row may keep.
func (b *bot) erase(ctx context.Context) error {
	const perBatch = 1024 // of the longest keys, that is within a batch's size
	for first := uint64(1); first <= b.built; first += perBatch {
		var writes []params
		for n := first; n <= min(b.built, first+perBatch-1); n++ {
			writes = append(writes, params{"key": b.plan.buildKey(b.id, n), "erase": true})
		}
		if err := b.client.Call(ctx, "batch", params{"writes": writes}, nil); err != nil {
			return err
		}
	}
	if b.plan.Rate == 0 {
		return nil
	}
	return b.client.Erase(ctx, b.plan.moveKey(b.id))
}
