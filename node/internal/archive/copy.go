package archive

import (
	"context"
	"strings"

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

// This file holds what loading in place, loading as new and starter content share.

// A batch of writes ends at either limit.
const (
	batchWrites = 1024
	batchSize   = value.MaxSize
)

// placedWrite is a write, and the map that it goes to: "" for a room-wide key.
type placedWrite struct {
	mapID string
	state.Write
}

func (w placedWrite) apply(u *state.Update) error {
	return u.Write(state.Call{Map: w.mapID, Writes: []state.Write{w.Write}})
}

// batcher gathers any number of items into updates of a room's log.
type batcher[T any] struct {
	update func(func(*state.Update) error) error
	apply  func(*state.Update, T) error
	held   []T
	size   int
}

func (b *batcher[T]) add(item T, size int) error {
	b.held, b.size = append(b.held, item), b.size+size
	if len(b.held) < batchWrites && b.size < batchSize {
		return nil
	}
	return b.flush()
}

func (b *batcher[T]) flush() error {
	held := b.held
	b.held, b.size = nil, 0
	for len(held) > 0 {
		if err := b.update(func(u *state.Update) (err error) {
			for more := true; more; more = err == nil && len(held) > 0 && !u.Overtime() {
				err, held = b.apply(u, held[0]), held[1:]
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// updates returns what runs an update on the room's writer, until ctx ends.
func (a *Archive) updates(ctx context.Context) func(func(*state.Update) error) error {
	return func(apply func(*state.Update) error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return a.room.UpdateInBulk(context.WithoutCancel(ctx), apply)
	}
}

// authorRenamer moves the keys that a table files under one member's id to another's.
type authorRenamer struct {
	table    *routes.Table
	from, to string
}

func newAuthorRenamer(table *routes.Table, h save.Header, self roles.Member) authorRenamer {
	return authorRenamer{table, h.Saver.String(), self.String()}
}

// rename returns key itself unless it is one of those.
func (o authorRenamer) rename(key string) string {
	if o.from == o.to || o.table.Resolve(key).Author != o.from {
		return key
	}
	for at := range len(key) { // the id may be in the key more than once
		if rest, found := strings.CutPrefix(key[at:], o.from); found {
			if renamed := key[:at] + o.to + rest; o.table.Resolve(renamed).Author == o.to {
				return renamed
			}
		}
	}
	return key
}
