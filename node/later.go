package node

import (
	"context"
	"sync"

	"github.com/worldnode/worldnode/routes"
)

// Later is the result of a call that has taken effect here, and waits for the disk or for other members.
type Later[T any] struct {
	once  sync.Once
	done  chan struct{}
	value T
	err   error
}

func newLater[T any]() *Later[T] { return &Later[T]{done: make(chan struct{})} }

func failed[T any](err error) *Later[T] {
	var none T
	return newLater[T]().settle(none, err)
}

// settle does nothing after its first call.
func (l *Later[T]) settle(value T, err error) *Later[T] {
	l.once.Do(func() {
		l.value, l.err = value, err
		close(l.done)
	})
	return l
}

// Done is closed once Wait would not block.
func (l *Later[T]) Done() <-chan struct{} { return l.done }

// Wait returns the result. Ending ctx ends the wait, not the call.
func (l *Later[T]) Wait(ctx context.Context) (value T, err error) {
	select {
	case <-l.done:
	default:
		select {
		case <-l.done:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
	return l.value, l.err
}

// Pending is a write that may not have reached the disk yet. Its result is the channel that it went by.
type Pending = Later[routes.Channel]
