package node

import (
	"context"
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

// Write sets a key to a value, or erases it.
type Write struct {
	Key string
	// Value is a value.Value, or anything that value.From takes. Nil is null,
	// which is a value.
	Value any
	Erase bool
	// Durable has the value stored, or else the write refused. It stores a key that
	// is unrouted, promotable or demoted, whose later writes are then durable too.
	Durable bool
}

func (w Write) encode() (state.Write, error) {
	if err := roles.CheckKey(w.Key); err != nil || w.Erase {
		return state.Write{Key: w.Key}, err
	}
	v, err := value.From(w.Value)
	switch {
	case errors.Is(err, value.ErrTooLarge):
		err = ErrTooLarge.Errorf("the value for %q: %w", w.Key, err)
	case err != nil:
		err = ErrInvalid.Errorf("the value for %q: %w", w.Key, err)
	}
	return state.Write{Key: w.Key, Value: v}, err
}

// Set writes a key on the channel that the route table gives it, and returns
// that channel. A durable write returns once it is on this node's disk.
func (v *View) Set(ctx context.Context, key string, value any) (routes.Channel, error) {
	return v.Start(ctx, Write{Key: key, Value: value}).Wait(ctx)
}

// Erase removes a key's value for everyone.
func (v *View) Erase(ctx context.Context, key string) error {
	_, err := v.Start(ctx, Write{Key: key, Erase: true}).Wait(ctx)
	return err
}

// Batch writes durable keys as one commit: every member sees all of them or none.
func (v *View) Batch(ctx context.Context, writes ...Write) error {
	_, err := v.StartBatch(ctx, writes...).Wait(ctx)
	return err
}

// Start is Set or Erase without the wait for the disk, so that many writes can
// share one sync. It blocks only while the room's queue is full. A realtime
// write does not wait behind durable ones.
func (v *View) Start(ctx context.Context, write Write) *Pending {
	w, err := write.encode()
	if err != nil {
		return v.refuse(write.Key, err)
	}
	return v.writing(ctx, []Write{write}, func(at place) (p plan, err error) {
		p.key = w.Key
		k, err := at.room.look(at.mapID, w.Key)
		if err != nil {
			return p, err
		}
		p.channel = k.channelOf(write)
		if err := at.room.gate(v, k, p.channel); err != nil {
			return p, err
		}
		at.room.noteUnrouted(k, p.channel)
		w.Version = k.nextVersion(v.node)
		if p.channel == routes.Both {
			if err := v.node.store.Writable(); err != nil {
				return p, err
			}
		}
		if p.channel&routes.Realtime != 0 {
			err = at.room.setLive(state.LiveWrite{
				Map: k.scope, Key: w.Key, Value: w.Value, Version: w.Version, View: v.id,
				Kept: k.kept, Fleeting: p.channel == routes.Both,
			})
		}
		if p.channel&routes.Durable != 0 {
			p.add(k, w)
		}
		return p, err
	})
}

// StartBatch is Batch without the wait for the disk.
func (v *View) StartBatch(ctx context.Context, batch ...Write) *Pending {
	writes := make([]state.Write, len(batch))
	for i, w := range batch {
		var err error
		if writes[i], err = w.encode(); err != nil {
			return v.refuse(w.Key, err)
		}
	}
	if err := state.CheckBatch(writes); err != nil {
		return v.refuse(firstKey(batch), err)
	}
	return v.writing(ctx, batch, func(at place) (plan, error) {
		p := plan{channel: routes.Durable}
		// One date for all, or another member's batch could fall between two of the keys and win only some.
		now := v.node.now()
		for i, w := range writes {
			p.key = w.Key
			k, err := at.room.look(at.mapID, w.Key)
			if err != nil {
				return p, err
			}
			if (k.route.Channel()|k.channelOf(batch[i]))&routes.Durable == 0 {
				return p, ErrInvalid.Errorf("%q is a realtime key, and a batch holds only durable ones; set it by itself, or ask for it to be durable", w.Key)
			}
			if err := at.room.gate(v, k, routes.Durable); err != nil {
				return p, err
			}
			w.Version = state.NextVersion(now, k.top)
			p.add(k, w)
		}
		return p, nil
	})
}

// CanWrite returns nil if Set would pass the gate for this key now, and otherwise why not.
func (v *View) CanWrite(ctx context.Context, key string) error {
	if err := roles.CheckKey(key); err != nil {
		return err
	}
	return v.reading(ctx, func(at place) error {
		k, err := at.room.look(at.mapID, key)
		if err != nil {
			return err
		}
		return at.room.gate(v, k, k.channelOf(Write{}))
	})
}

// plan is the durable part of a call that has passed the gate.
type plan struct {
	key     string // the one being decided, under which a refusal is noted
	channel routes.Channel
	writes  []state.Write
	size    int
	then    func() error
	// moved holds the keys whose channel the call changes, which later writes of them go by.
	moved []string
}

func (p *plan) add(k keyState, w state.Write) {
	p.writes, p.size = append(p.writes, w), p.size+len(w.Key)+len(w.Value)
	after := routes.Durable
	if w.Value == nil {
		after = k.route.Channel()
	}
	if k.route.Movable() && k.channelOf(Write{}) != after {
		p.moved = append(p.moved, w.Key)
	}
}

// maxMoving bounds the keys of a view whose change of channel is on its way to the disk.
const maxMoving = 4096

// writing decides a call under the room's lock, and queues its durable part.
func (v *View) writing(ctx context.Context, writes []Write, decide func(place) (plan, error)) *Pending {
	v.calls.Lock()
	defer v.calls.Unlock()
	if len(v.moving) >= maxMoving || slices.ContainsFunc(writes, func(w Write) bool { return v.moving[w.Key] }) {
		if err := v.catchUp(ctx); err != nil {
			return settled(0, err)
		}
		clear(v.moving)
	}
	return v.writeInTurn(ctx, decide)
}

func (v *View) writeInTurn(ctx context.Context, decide func(place) (plan, error)) *Pending {
	if err := ctx.Err(); err != nil {
		return settled(0, err)
	}
	at, err := v.lockRoom()
	if err != nil {
		return settled(0, err)
	}
	p, err := decide(at)
	at.room.mu.Unlock()
	if err != nil {
		at.room.noteOwnRefusal(at.mapID, p.key, err)
	}
	if err != nil || p.writes == nil {
		return settled(p.channel, err)
	}
	if p.channel == routes.Both { // its realtime half has gone, so it is too late to give up
		ctx = context.WithoutCancel(ctx)
	}
	pending := at.room.writer.submit(ctx, p.size, &job{
		Pending: Pending{value: p.channel},
		// Whether it is the simulator was settled above. The log judges as a receiver will.
		apply: func(u *state.Update) error {
			return u.Write(state.Call{Map: at.mapID, Writes: p.writes, Simulator: true})
		},
		then:   p.then,
		failed: func(err error) { at.room.noteOwnRefusal(at.mapID, p.writes[0].Key, err) },
	})
	if pending.done != finished {
		v.last = pending
	}
	for _, key := range p.moved {
		v.moving[key] = true
	}
	return pending
}

func (r *Room) setLive(w state.LiveWrite) error {
	err := r.live.Set(r.node.now(), w)
	r.showLive()
	return err
}
