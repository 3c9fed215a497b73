package keyspace

import (
	"fmt"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Batch is durable writes that go into one commit, and the versions that they depend on.
type Batch struct {
	Writes []Write
	Expect []state.Expectation
}

// Check refuses writes that cannot form one commit. It needs no lock.
func (b Batch) Check() error {
	writes := make([]state.Write, len(b.Writes))
	for i, w := range b.Writes {
		writes[i] = w.at(0)
	}
	if err := state.CheckBatch(writes); err != nil || !b.IsDecision() {
		return err
	}
	return b.conditions("").Check()
}

// IsDecision reports whether the batch depends on what is there, so that only the authority can say whether it applies.
func (b Batch) IsDecision() bool {
	return len(b.Expect) > 0 || slices.ContainsFunc(b.Writes, func(w Write) bool { return w.Add != nil && (w.Add.Min != nil || w.Add.Max != nil) })
}

func (b Batch) conditions(mapID string) state.Conditions {
	c := state.Conditions{Map: mapID, Expect: b.Expect}
	for _, w := range b.Writes {
		if w.Add == nil {
			continue
		}
		bound := state.Bound{Key: w.Key, Amount: w.Add.Amount, Min: math.MinInt64, Max: math.MaxInt64}
		if w.Add.Min != nil {
			bound.Min = *w.Add.Min
		}
		if w.Add.Max != nil {
			bound.Max = *w.Add.Max
		}
		c.Bounds = append(c.Bounds, bound)
	}
	return c
}

// Batch writes durable keys as one commit, with no condition. The writes have passed Check. Unless it returns an
// error it calls done as Set does, and if the first write is an add then with the value that this leaves.
func (s *Session) Batch(writes []Write, done func(sum int64, err error)) error {
	call, err := s.prepare(Batch{Writes: writes})
	if err != nil {
		return err
	}
	return call.queue(done)
}

// Prepare routes and gates a batch that is a decision, and has passed Check. It writes nothing.
func (s *Session) Prepare(b Batch) (state.Call, state.Conditions, error) {
	call, err := s.prepare(b)
	return call.Call, b.conditions(s.Map), err
}

func (s *Session) prepare(b Batch) (c call, err error) {
	var name string
	defer s.noteRefusal(&name, &err)
	c, sealed := s.newCall(), false
	for _, w := range b.Writes {
		name = w.Key
		k, err := s.lookUpDurable(w, w.Add != nil)
		if err != nil {
			return c, err
		}
		if err := c.gate(&k, routes.Durable); err != nil {
			return c, err
		}
		if w, err = s.seal(&k, w); err != nil {
			return c, err
		}
		c.add(&k, w)
		sealed = sealed || k.route.Private()
	}
	if sealed { // the writes have grown since Check
		if err := state.CheckBatch(c.Writes); err != nil {
			return c, fmt.Errorf("with its private values sealed, %w", err)
		}
	}
	for _, e := range b.Expect {
		name = e.Key
		// A key that could be stored and has no value can be expected to have none.
		if _, err := s.lookUpDurable(Write{Key: name, Durable: s.keys.cfg.Members().Shows(s.keys.Scope(s.Map, name), name)}, true); err != nil {
			return c, err
		}
	}
	return c, nil
}

// lookUpDurable refuses a key that would not be stored and, for a write that reads it, one whose value is realtime.
func (s *Session) lookUpDurable(w Write, reads bool) (key, error) {
	k, err := s.lookUp(w.Key)
	switch current := k.settled(k.route); {
	case err != nil:
	case (k.route.Channel()|k.channelOf(w))&routes.Durable == 0:
		err = roles.Invalid.Errorf("%q is a realtime key, and a batch, an add or a lifetime is only for durable ones; set it by itself, or ask for it to be durable", w.Key)
	case reads && current.Channel == routes.Realtime && current.Value != nil:
		err = roles.Invalid.Errorf("%q has a realtime value, which has no version and is no counter; promote it first", w.Key)
	}
	return k, err
}
