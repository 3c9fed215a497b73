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

// A lot of writes ends at either limit, which keeps games' writes waiting for some milliseconds.
const (
	lotWrites = 1024
	lotSize   = value.MaxSize
)

// placedWrite is a write, and the map that it goes to: "" for a room-wide key.
type placedWrite struct {
	mapID string
	state.Write
}

func (w placedWrite) apply(u *state.Update) error {
	return u.Write(state.Call{Map: w.mapID, Writes: []state.Write{w.Write}})
}

// lots gathers any number of items into updates of a room's log.
type lots[T any] struct {
	update func(func(*state.Update) error) error
	apply  func(*state.Update, T) error
	held   []T
	size   int
}

func (l *lots[T]) add(item T, size int) error {
	if l.held, l.size = append(l.held, item), l.size+size; len(l.held) < lotWrites && l.size < lotSize {
		return nil
	}
	return l.flush()
}

func (l *lots[T]) flush() error {
	held := l.held
	l.held, l.size = nil, 0
	if len(held) == 0 {
		return nil
	}
	return l.update(func(u *state.Update) error {
		for _, item := range held {
			if err := l.apply(u, item); err != nil {
				return err
			}
		}
		return nil
	})
}

// updates returns what runs an update on the room's writer, until ctx ends.
func (a *Archive) updates(ctx context.Context) func(func(*state.Update) error) error {
	return func(apply func(*state.Update) error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return a.room.Update(context.WithoutCancel(ctx), apply)
	}
}

// reowner moves the keys that a table files under one member's id to another's.
type reowner struct {
	table    *routes.Table
	from, to string
}

func newReowner(table *routes.Table, h save.Header, self roles.Member) reowner {
	return reowner{table, h.Saver.String(), self.String()}
}

// rename returns key itself unless it is one of those.
func (o reowner) rename(key string) string {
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
