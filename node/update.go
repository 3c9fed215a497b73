package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/diag"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/pause"
	"github.com/worldnode/worldnode/state/value"
)

// This file has the writes that depend on what is there.

const (
	// Update tries up to maxUpdateTries times: the first quickTries at once, and then after a random pause that grows to maxUpdatePause.
	maxUpdateTries = 256
	quickTries     = 3
	maxUpdatePause = 50 * time.Millisecond
)

// Add is an amount to add to a counter, which is a durable key that holds an integer or nothing.
// With Min or Max it is a decision, as for BatchIf, and is refused with ErrOutOfRange if the sum would lie outside them.
type Add struct {
	Amount   int64
	Min, Max *int64
}

// Expect is the version that a key must have, as in event.Entry. "" expects no value.
type Expect struct{ Key, Version string }

// Add adds to a counter, and returns its value as this node then has it. All members' adds count, offline ones too.
func (v *View) Add(ctx context.Context, key string, add Add) (int64, error) {
	return v.StartAdd(ctx, Write{Key: key, Add: &add}).Wait(ctx)
}

// StartAdd is Add without the wait, for a Write that has an Add.
func (v *View) StartAdd(ctx context.Context, w Write) *Later[int64] {
	if w.Add == nil {
		return failed[int64](ErrInvalid.Errorf("the write to %q has no amount to add", w.Key))
	}
	result := newLater[int64]()
	v.startBatch(ctx, nil, []Write{w}, func(sum int64, err error) { result.settle(sum, err) })
	return result
}

// BatchIf is Batch on the condition that some keys are at the versions expected. If one is not, nothing changes,
// the error is ErrConflict, and the view can read what it is now.
//
// It is a decision, which the room's authority makes. That comes after the view's earlier writes and decisions, but the
// view's later calls do not wait for it. After ErrUnreachable the batch may or may not have been applied.
func (v *View) BatchIf(ctx context.Context, expect []Expect, writes ...Write) error {
	_, err := v.StartBatchIf(ctx, expect, writes...).Wait(ctx)
	return err
}

// StartBatchIf is BatchIf without the wait.
func (v *View) StartBatchIf(ctx context.Context, expect []Expect, writes ...Write) *Pending {
	result := newLater[routes.Channel]()
	v.startBatch(ctx, expect, writes, func(_ int64, err error) {
		if err != nil {
			result.settle(0, err)
		} else {
			result.settle(routes.Durable, nil)
		}
	})
	return result
}

// Update reads some keys, and makes the writes that change returns if none of those keys has changed meanwhile. Otherwise it starts
// again, so change may be called several times. It is given the keys that have a value. If it returns an error or no writes, nothing is written.
func (v *View) Update(ctx context.Context, keys []string, change func(current map[string]event.Entry) ([]Write, error)) error {
	for tries := 1; ; tries++ {
		current, expect, err := v.readAll(ctx, keys)
		if err != nil {
			return err
		}
		writes, err := change(current)
		if err != nil || len(writes) == 0 {
			return err
		}
		if err = v.BatchIf(ctx, expect, writes...); !errors.Is(err, ErrConflict) || tries == maxUpdateTries {
			return err
		}
		if tries >= quickTries {
			if err := pause.For(ctx, rand.N(min(time.Duration(tries)*time.Millisecond, maxUpdatePause))); err != nil {
				return err
			}
		}
	}
}

// readAll reads keys at one instant.
func (v *View) readAll(ctx context.Context, keys []string) (current map[string]event.Entry, expect []Expect, err error) {
	if len(keys) > state.MaxBatchWrites {
		return nil, nil, ErrTooLarge.Errorf("the update reads %d keys and the limit is %d; split it", len(keys), state.MaxBatchWrites)
	}
	current = make(map[string]event.Entry, len(keys))
	err = v.step(ctx, func(_ *engine.Engine, stay *view.View) error {
		for _, key := range keys {
			if err := roles.CheckKey(key); err != nil {
				return err
			}
			e, found, err := stay.Get(key)
			if err != nil {
				return err
			}
			if found {
				current[key] = e
			}
			expect = append(expect, Expect{key, e.Version})
		}
		return nil
	})
	return current, expect, err
}

// startBatch calls done once.
func (v *View) startBatch(ctx context.Context, expect []Expect, writes []Write, done func(sum int64, err error)) {
	batch, key, err := encodeBatch(expect, writes)
	if err != nil {
		v.NoteRefusal(key, err)
		done(0, err)
		return
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	err = v.inputLocked(ctx, func(e *engine.Engine, stay *view.View) error {
		if batch.IsDecision() {
			return e.Decide(stay, batch, done)
		}
		stored := newLater[routes.Channel]()
		err := stay.Batch(batch.Writes, func(sum int64, err error) {
			done(sum, err)
			stored.settle(routes.Durable, err)
		})
		if err == nil {
			v.last = stored
		}
		return err
	})
	if err != nil {
		done(0, err)
	}
}

// encodeBatch returns, with an error, the key to note it under.
func encodeBatch(expect []Expect, writes []Write) (b keyspace.Batch, key string, err error) {
	b = keyspace.Batch{Writes: make([]keyspace.Write, len(writes)), Expect: make([]state.Expectation, len(expect))}
	for i, w := range writes {
		if b.Writes[i], err = w.encode(); err != nil {
			return b, w.Key, err
		}
		key = writes[0].Key
	}
	for i, e := range expect {
		b.Expect[i].Key = e.Key
		if b.Expect[i].Tag, err = state.ParseTag(e.Version); err != nil {
			return b, e.Key, err
		}
	}
	return b, key, b.Check()
}

// Overwrite is a value that this node had written or added to, and that lost to a write which had not seen it.
type Overwrite struct {
	Place
	Value value.Value // nil for an erase
	By    string
	Time  time.Time // when this node found out
	// Private is as in event.Overwritten.
	Private bool
}

// Overwritten returns the latest 100 since the room was opened, newest first, and at most one for each key.
func (r *Room) Overwritten() (all []Overwrite) {
	for _, o := range driver.Query(r.driver, func(e *engine.Engine) []diag.Overwrite { return e.Keys.Overwrites.List() }) {
		lost, private := r.node.keyring.Read(r.Routes(), state.Record{Key: o.Key, Value: o.Value, Writer: o.Of})
		all = append(all, Overwrite{Place{o.Map, o.Key}, lost, r.presence.IDOf(o.By), o.Time, private})
	}
	return all
}
