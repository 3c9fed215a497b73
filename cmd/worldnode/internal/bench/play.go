package bench

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/pause"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// maxInFlight bounds a bot's durable writes that wait for its disk. At the bound, it falls behind.
	maxInFlight = 256
	// bareSize is about what a payload takes with no padding.
	bareSize = 49
)

// stamp is the part of a payload that the receiver reads.
type stamp struct {
	N  uint64 `json:"n"`
	At int64  `json:"at"` // when it was sent, in microseconds of the run's clock
}

// payload is the value of a move or of a build.
type payload struct {
	stamp
	Pos value.Vec3 `json:"pos"`
	Pad string     `json:"pad"`
}

// write returns the parameters of a set. Each bot walks a circle of its own, and builds where it stands.
func (b *bot) write(key string, n uint64) (params, error) {
	size := max(b.plan.ValueSize-bareSize, 0)
	noise := make([]byte, size) // new each time, so that compression cannot flatter the room
	for i := range noise {
		noise[i] = byte(rand.Uint32())
	}
	pad, now, radius := base64.StdEncoding.EncodeToString(noise)[:size], b.now(), float64(4+b.index)
	sin, cos := math.Sincos(float64(b.index) + 3*now.Seconds()/radius)
	v, err := value.From(payload{stamp{n, now.Microseconds()}, value.Vec3{radius * cos, 0, radius * sin}, pad})
	return params{"key": key, "value": v}, err
}

// keep calls do at each tick of a schedule that starts at began.
func (b *bot) keep(ctx context.Context, rate float64, began time.Duration, do func() error) error {
	s := b.plan.schedule(rate, b.index)
	for tick := uint64(0); tick < s.count; tick = s.after(tick, b.now()-began) {
		if err := pause.For(ctx, began+s.due(tick)-b.now()); err != nil {
			return err
		}
		if err := do(); err != nil {
			return fmt.Errorf("%s could not write: %w", b.name, err)
		}
	}
	return nil
}

func (b *bot) sendMove(ctx context.Context, n uint64) error {
	set, err := b.write(b.plan.moveKey(b.id), n)
	if err != nil {
		return err
	}
	return b.client.Notify(ctx, "set", set)
}

func (b *bot) move(ctx context.Context, began time.Duration) error {
	return b.keep(ctx, b.plan.Rate, began, func() error {
		b.moved++
		return b.sendMove(ctx, b.moved)
	})
}

// build puts each write's call in calls, and closes that at the end.
func (b *bot) build(ctx context.Context, began time.Duration, calls chan<- *remote.Call) error {
	defer close(calls)
	return b.keep(ctx, b.plan.BuildRate, began, func() error {
		b.built++
		set, err := b.write(b.plan.buildKey(b.id, b.built), b.built)
		if err != nil {
			return err
		}
		select {
		case calls <- b.client.Start(ctx, "set", set):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (b *bot) confirm(ctx context.Context, calls <-chan *remote.Call) error {
	for call := range calls {
		if err := call.Wait(ctx, nil); err != nil {
			return fmt.Errorf("%s could not build: %w", b.name, err)
		}
	}
	return nil
}

// follow tallies the other bots' writes until the client is closed.
func (b *bot) follow() error {
	for {
		n, err := b.client.Next(context.Background())
		if err != nil {
			return fmt.Errorf("%s lost its node: %w", b.name, err)
		}
		switch now := b.now(); n.Method {
		case "state.changed":
			var changed remote.Changed
			if err := n.Decode(&changed); err != nil {
				return err
			}
			for _, e := range changed.Changes {
				b.see(e, now)
			}
		case "write.rejected":
			var refusal struct {
				Reason  node.Reason `json:"reason"`
				Message string      `json:"message"`
			}
			if err := n.Decode(&refusal); err != nil {
				return err
			}
			b.fail(refusal.Reason.Errorf("a write by %s was refused: %s", b.name, refusal.Message))
		}
	}
}

func (b *bot) see(e remote.Entry, now time.Duration) {
	var s stamp
	from := b.byID[e.Writer]
	if from == nil || from == b || e.Erased || e.Value.Decode(&s) != nil {
		return
	}
	took := now - time.Duration(s.At)*time.Microsecond
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.Key == b.plan.moveKey(from.id) {
		b.greeted[from] = true
		if b.moves[from.index].see(s.N) {
			b.moveLatency.add(took)
		}
	} else if e.Key == b.plan.buildKey(from.id, s.N) && b.builds[from.index].see(s.N) {
		b.buildLatency.add(took)
	}
}
