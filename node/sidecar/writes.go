package sidecar

import (
	"context"
	"fmt"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// started is a write that may be on its way to the disk. Each kind is only a pointer, so it costs no allocation.
type started interface {
	Done() <-chan struct{}
	// result waits until it is done.
	result(enc encoder) (any, error)
}

type (
	startedWrite struct{ *node.Pending } // which has an empty result
	startedSet   struct{ *node.Pending }
	startedAdd   struct{ *node.Later[int64] }
)

func (w startedWrite) result(encoder) (any, error) {
	_, err := w.Wait(context.Background())
	return nil, err
}

func (w startedSet) result(enc encoder) (any, error) {
	channel, err := w.Wait(context.Background())
	if err != nil {
		return nil, err
	}
	return encoded(enc.Object(make([]byte, 0, 24)).Text("channel", channel.String()).End()), nil
}

func (w startedAdd) result(enc encoder) (any, error) {
	sum, err := w.Wait(context.Background())
	if err != nil {
		return nil, err
	}
	var buffer [9]byte
	return encoded(enc.Object(make([]byte, 0, 24)).Value("value", cborhead.OfInt(sum).Append(buffer[:0])).End()), nil
}

// decision is a write that waits for the room's authority. Like a deferred, it holds up nothing behind it.
// Its reply follows the changes that decided it even if it is a refusal, so that the client can try again from its mirror.
type decision struct{ started }

func set(ctx context.Context, s *session, p struct {
	Key     string      `json:"key"`
	Value   value.Value `json:"value"`
	Channel string      `json:"channel,omitzero"`
	Read    string      `json:"read,omitzero"`
	TTL     *float64    `json:"ttl_s,omitzero"`
}) (any, error) {
	w := node.Write{Key: p.Key, Value: p.Value}
	var err error
	if w.Durable, err = asksForDurable(p.Channel); err != nil {
		return nil, err
	}
	if w.Private, err = asksForPrivate(p.Read); err != nil {
		return nil, err
	}
	if w.TTL, err = lifetimeOf(p.TTL); err != nil {
		return nil, err
	}
	return startedSet{s.view.Start(ctx, w)}, nil
}

// asksForDurable reads the channel that a write may name.
func asksForDurable(channel string) (bool, error) {
	if channel != "" && channel != "durable" {
		return false, node.ErrInvalid.Errorf(`the channel is %.80q; give "durable" to have the value stored, or none for the key's own channel`, channel)
	}
	return channel != "", nil
}

// asksForPrivate reads the readers that a write may name.
func asksForPrivate(read string) (bool, error) {
	if read != "" && read != "author" {
		return false, node.ErrInvalid.Errorf(`read is %.80q; give "author" to have the value sealed, or none to leave that to its row`, read)
	}
	return read != "", nil
}

// lifetimeOf refuses 0, which a game that has counted a lifetime down does not mean as "for ever".
func lifetimeOf(seconds *float64) (time.Duration, error) {
	switch {
	case seconds == nil:
		return 0, nil
	case *seconds <= 0:
		return 0, node.ErrInvalid.Errorf("ttl_s is %v; give more than 0 seconds, or leave it out for a value that lasts", *seconds)
	}
	return max(duration(*seconds), time.Microsecond), nil
}

func erase(ctx context.Context, s *session, p keyParams) (any, error) {
	return startedWrite{s.view.Start(ctx, node.Write{Key: p.Key, Erase: true})}, nil
}

// bounds is the parameters that make an add a decision.
type bounds struct {
	Min *integer `json:"min,omitzero"`
	Max *integer `json:"max,omitzero"`
}

func (b bounds) given() bool { return b != bounds{} }

func (b bounds) add(amount integer) *node.Add {
	return &node.Add{Amount: int64(amount), Min: (*int64)(b.Min), Max: (*int64)(b.Max)}
}

func add(ctx context.Context, s *session, p struct {
	Key    string  `json:"key"`
	Amount integer `json:"amount"`
	bounds
	Channel string `json:"channel,omitzero"`
}) (any, error) {
	durable, err := asksForDurable(p.Channel)
	if err != nil {
		return nil, err
	}
	w := startedAdd{s.view.StartAdd(ctx, node.Write{Key: p.Key, Add: p.add(p.Amount), Durable: durable})}
	if p.given() {
		return decision{w}, nil
	}
	return w, nil
}

type batchWrite struct {
	Key     string      `json:"key"`
	Value   value.Value `json:"value,omitzero"`
	Erase   bool        `json:"erase,omitzero"`
	Channel string      `json:"channel,omitzero"`
	Read    string      `json:"read,omitzero"`
	TTL     *float64    `json:"ttl_s,omitzero"`
	Add     *integer    `json:"add,omitzero"`
	bounds
}

// check returns what is wrong with the write's choice of fields, or "".
func (b batchWrite) check() string {
	switch {
	case b.Erase && b.Value != nil:
		return "has both value and erase; give one of them"
	case b.Add != nil && (b.Erase || b.Value != nil):
		return "has add together with value or erase; give one of them"
	case b.Add == nil && !b.Erase && b.Value == nil:
		return "has no value; give one, which may be null, or erase: true, or an amount to add"
	case b.Add == nil && b.given():
		return "has min or max, which only an add can have; to set a value on a condition, use expect"
	case b.Value == nil && b.TTL != nil:
		return "has ttl_s, which only a value can have; an add keeps the lifetime of the value under it"
	}
	return ""
}

func (b batchWrite) write(i int) (w node.Write, err error) {
	if fault := b.check(); fault != "" {
		return w, node.ErrInvalid.Errorf("writes[%d], for %.80q, %s", i, b.Key, fault)
	}
	w = node.Write{Key: b.Key, Erase: b.Erase}
	if b.Value != nil {
		w.Value = b.Value
	}
	if b.Add != nil {
		w.Add = b.add(*b.Add)
	}
	if w.TTL, err = lifetimeOf(b.TTL); err != nil {
		return w, fmt.Errorf("writes[%d], for %.80q: %w", i, b.Key, err)
	}
	if w.Private, err = asksForPrivate(b.Read); err != nil {
		return w, err
	}
	w.Durable, err = asksForDurable(b.Channel)
	return w, err
}

type expectation struct {
	Key     string `json:"key"`
	Version string `json:"version"`
}

func batch(ctx context.Context, s *session, p struct {
	Writes []batchWrite  `json:"writes"`
	Expect []expectation `json:"expect,omitzero"`
}) (any, error) {
	writes, decided := make([]node.Write, len(p.Writes)), len(p.Expect) > 0
	for i, w := range p.Writes {
		var err error
		if writes[i], err = w.write(i); err != nil {
			return nil, err
		}
		decided = decided || w.given()
	}
	if !decided {
		return startedWrite{s.view.StartBatch(ctx, writes...)}, nil
	}
	expect := rowsOf(p.Expect, func(e expectation) node.Expect { return node.Expect(e) })
	return decision{startedWrite{s.view.StartBatchIf(ctx, expect, writes...)}}, nil
}
