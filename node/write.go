package node

import (
	"context"
	"errors"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// MaxTTL is the longest lifetime that a value can be given.
const MaxTTL = 10 * 365 * 24 * time.Hour

// Write sets a key to a value, erases it, or adds to it.
type Write struct {
	Key string
	// Value is a value.Value, or anything that value.From takes. Nil is null,
	// which is a value.
	Value any
	Erase bool
	// Durable has the value stored, or else the write refused. It stores a key that
	// is unrouted, promotable or demoted, whose later writes are then durable too.
	Durable bool
	// TTL, if not 0, is a durable value's lifetime by the room's clock. After it the key reads as erased.
	TTL time.Duration
	// Add, if not nil, makes the write an add, which has no Value, Erase or TTL.
	Add *Add
	// Private has the value sealed, or else the write refused. A private row seals
	// its values anyway, so this guards against a table in which the row is not private.
	Private bool
}

func (w Write) encode() (encoded keyspace.Write, err error) {
	encoded = keyspace.Write{Key: w.Key, Durable: w.Durable, Private: w.Private, TTL: w.TTL}
	switch err = roles.CheckKey(w.Key); {
	case err != nil:
	case w.TTL < 0 || w.TTL > MaxTTL:
		err = ErrInvalid.Errorf("the lifetime of %q is %v; give one above 0 and up to ten years, or none", w.Key, w.TTL)
	case w.TTL != 0 && (w.Erase || w.Add != nil):
		err = ErrInvalid.Errorf("the write to %q has a lifetime and no value; give the lifetime when you set the key, and adds keep it", w.Key)
	case w.Add != nil && (w.Erase || w.Value != nil):
		err = ErrInvalid.Errorf("the write to %q both adds to it and sets or erases it; do one of those", w.Key)
	case w.Add != nil && w.Add.Min != nil && w.Add.Max != nil && *w.Add.Min > *w.Add.Max:
		err = ErrInvalid.Errorf("the add to %q has a min of %d, which is above its max of %d", w.Key, *w.Add.Min, *w.Add.Max)
	case w.Add != nil:
		encoded.Add = &keyspace.Add{Amount: w.Add.Amount, Min: copyOf(w.Add.Min), Max: copyOf(w.Add.Max)}
	case !w.Erase:
		encoded.Value, err = encodeValue(w.Key, w.Value)
	}
	return encoded, err
}

func copyOf(n *int64) *int64 {
	if n == nil {
		return nil
	}
	return new(*n)
}

// encodeValue gives an error that says what the value was for.
func encodeValue(name string, from any) (value.Value, error) {
	v, err := value.From(from)
	switch {
	case errors.Is(err, value.ErrTooLarge):
		err = ErrTooLarge.Errorf("the value for %q: %w", name, err)
	case err != nil:
		err = ErrInvalid.Errorf("the value for %q: %w", name, err)
	}
	return v, err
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
	if write.TTL != 0 || write.Add != nil {
		return v.StartBatch(ctx, write)
	}
	w, err := write.encode()
	if err != nil {
		return v.refuse(write.Key, err)
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	return v.writeLocked(ctx, func(s *keyspace.Session, done func(error)) (routes.Channel, error) { return s.Set(w, done) })
}

// StartBatch is Batch without the wait for the disk.
func (v *View) StartBatch(ctx context.Context, batch ...Write) *Pending {
	return v.StartBatchIf(ctx, nil, batch...)
}

// Promote writes a realtime key's value durably. Later writes to the key are
// durable too, until it is demoted or erased.
func (v *View) Promote(ctx context.Context, key string) error {
	return v.changeChannel(ctx, key, routes.Durable)
}

// Demote erases a durable key from the log, and sends its value realtime. The
// key then lasts for as long as any member is in its map.
func (v *View) Demote(ctx context.Context, key string) error {
	return v.changeChannel(ctx, key, routes.Realtime)
}

func (v *View) changeChannel(ctx context.Context, key string, to routes.Channel) error {
	if err := roles.CheckKey(key); err != nil {
		return v.refuse(key, err).err
	}
	return v.inTurn(ctx, func() error {
		pending := v.writeLocked(ctx, func(s *keyspace.Session, done func(error)) (routes.Channel, error) {
			return routes.Durable, s.Move(key, to, done)
		})
		<-pending.done // later calls go by the new channel
		return pending.err
	})
}

// CanWrite returns nil if Set would pass the gate for this key now, and otherwise why not.
func (v *View) CanWrite(ctx context.Context, key string) error {
	if err := roles.CheckKey(key); err != nil {
		return err
	}
	return v.step(ctx, func(_ *engine.Engine, stay *view.View) error { return stay.CanSet(key) })
}

// writeLocked is inputLocked for a write that may be realtime.
func (v *View) writeLocked(ctx context.Context, write func(s *keyspace.Session, done func(error)) (routes.Channel, error)) *Pending {
	pending := newLater[routes.Channel]()
	var channel routes.Channel
	done := func(err error) {
		if err != nil {
			channel = 0
		}
		pending.settle(channel, err)
	}
	input := func(_ *engine.Engine, stay *view.View) (err error) {
		switch channel, err = write(stay.Session, done); {
		case err != nil:
		case channel == routes.Realtime:
			done(nil)
		default:
			v.last = pending
		}
		return err
	}
	if err := v.inputLocked(ctx, input); err != nil {
		done(err)
	}
	return pending
}

// inputLocked makes a write without waiting for the view's earlier ones, unless the engine says that it must.
func (v *View) inputLocked(ctx context.Context, input func(*engine.Engine, *view.View) error) error {
	err := ctx.Err()
	if err == nil {
		err = v.stepLocked(input)
	}
	if errors.Is(err, keyspace.ErrBusy) {
		if err = v.awaitWritesLocked(ctx); err == nil {
			err = v.stepLocked(input)
		}
	}
	return err
}

// NoteRefusal adds a write to the Refusals of the view's room. It is for a server
// that refuses its client's write before the view sees it: the view notes its own.
func (v *View) NoteRefusal(key string, err error) {
	if r := v.Room(); r != nil {
		r.driver.Unlocked().Keys.Refuse(v.keyring.Member(), v.Map(), key, err)
	}
}

// refuse notes a write that failed before it came to the room, and returns its outcome.
func (v *View) refuse(key string, err error) *Pending {
	v.NoteRefusal(key, err)
	return failed[routes.Channel](err)
}
