// Package tasks has what the peer protocols use to own and to wake their goroutines.
package tasks

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Group owns a set of goroutines, some of them started by peers at any moment.
type Group struct {
	Ctx    context.Context
	Cancel context.CancelFunc
	mu     sync.Mutex // orders wg.Add against Stop
	wg     sync.WaitGroup
}

// New returns a Group that is cancelled with parent.
func New(parent context.Context) *Group {
	g := &Group{}
	g.Ctx, g.Cancel = context.WithCancel(parent)
	return g
}

// Run calls f as one of the group. It returns false, without calling it, once the group is cancelled.
func (g *Group) Run(f func()) bool {
	g.mu.Lock()
	if g.Ctx.Err() != nil {
		g.mu.Unlock()
		return false
	}
	g.wg.Add(1)
	g.mu.Unlock()
	defer g.wg.Done()
	f()
	return true
}

// Start is Run in a new goroutine.
func (g *Group) Start(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Ctx.Err() != nil {
		return false
	}
	g.wg.Go(f)
	return true
}

// Stop cancels the group and waits for it.
func (g *Group) Stop() {
	g.mu.Lock()
	g.Cancel()
	g.mu.Unlock()
	g.wg.Wait()
}

// Signal wakes the one goroutine that receives from it. It is made with room for one.
type Signal chan struct{}

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Holds is a set in which a key stays for as long as any goroutine holds it. The zero value is ready.
type Holds[K comparable] struct {
	mu     sync.Mutex
	counts map[K]int
}

// Hold keeps key in the set until release is called.
func (h *Holds[K]) Hold(key K) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts = map[K]int{}
	}
	h.counts[key]++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.counts[key]--
		if h.counts[key] == 0 {
			delete(h.counts, key)
		}
	}
}

// Has reports whether key is held.
func (h *Holds[K]) Has(key K) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts[key] > 0
}

// Keys returns those that are held, in no order.
func (h *Holds[K]) Keys() []K {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.counts))
}
