package wire

import (
	"context"
	"io"
	"sync"
)

// Queue is first in, first out, and bounded by the cost of its items rather
// than by their number. An empty one holds little memory.
type Queue[T any] struct {
	budget      int
	ready, room chan struct{} // signalled when there may be an item, or room for one
	closed      chan struct{}
	closeOnce   sync.Once

	mu    sync.Mutex
	items []queued[T] // from head on
	head  int
	cost  int
}

// keptItems is the most that an empty queue keeps room for.
const keptItems = 512

type queued[T any] struct {
	item T
	cost int
}

// NewQueue returns a queue that is full once its items cost budget or more.
func NewQueue[T any](budget int) *Queue[T] {
	return &Queue[T]{budget: budget, ready: make(chan struct{}, 1), room: make(chan struct{}, 1), closed: make(chan struct{})}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Put adds an item, waiting while the queue is full. Closing the queue ends the
// wait, and drops the item. Of several callers that wait, each Take wakes one, whose item leads to another Take.
func (q *Queue[T]) Put(item T, cost int) {
	for !q.Offer(item, cost, q.budget) {
		select {
		case <-q.room:
		case <-q.closed:
			return
		}
	}
}

// Offer adds an item only if those queued cost less than limit, and reports whether it did.
func (q *Queue[T]) Offer(item T, cost, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.cost >= limit {
		return false
	}
	if len(q.items) == cap(q.items) && q.head >= len(q.items)/2 {
		left := copy(q.items, q.items[q.head:])
		clear(q.items[left:])
		q.items, q.head = q.items[:left], 0
	}
	q.items, q.cost = append(q.items, queued[T]{item, cost}), q.cost+cost
	signal(q.ready)
	return true
}

// Take returns the oldest item, waiting for one. It returns io.EOF once the queue is closed and empty.
func (q *Queue[T]) Take(ctx context.Context) (T, error) {
	for closed := false; ; {
		item, ok := q.pop()
		switch {
		case ok:
			return item, nil
		case closed:
			return item, io.EOF
		}
		select {
		case <-q.ready:
		case <-q.closed:
			closed = true
		case <-ctx.Done():
			return item, ctx.Err()
		}
	}
}

func (q *Queue[T]) pop() (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return item, false
	}
	first := q.items[q.head]
	q.items[q.head], q.head, q.cost = queued[T]{}, q.head+1, q.cost-first.cost
	switch {
	case q.head < len(q.items):
		signal(q.ready)
	case cap(q.items) > keptItems:
		q.items, q.head = nil, 0
	default:
		q.items, q.head = q.items[:0], 0
	}
	signal(q.room)
	return first.item, true
}

// Close says that no more items will come. Those queued can still be taken.
func (q *Queue[T]) Close() { q.closeOnce.Do(func() { close(q.closed) }) }
