package node

import (
	"cmp"
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/keyspace"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
)

// Get returns a key's value after the view's own earlier writes. On a `both`
// row that is the durable value. Another member's private value is ErrForbidden.
func (v *View) Get(ctx context.Context, key string) (e event.Entry, found bool, err error) {
	if err := roles.CheckKey(key); err != nil {
		return e, false, err
	}
	err = v.step(ctx, func(_ *engine.Engine, stay *view.View) (err error) {
		e, found, err = stay.Get(key)
		return err
	})
	return e, found, err
}

// List returns one page of the keys that start with prefix and come after
// after, in byte order. A page has at most limit entries, or 1,000 if limit is 0
// or more than that, and may be cut shorter by size. If next is not "", pass it
// as after for the rest.
func (v *View) List(ctx context.Context, prefix, after string, limit int) (entries []event.Entry, next string, err error) {
	return v.list(ctx, prefix, after, limit, false)
}

// ListReverse is List from the last key to the first, so a page has the keys below after.
func (v *View) ListReverse(ctx context.Context, prefix, after string, limit int) (entries []event.Entry, next string, err error) {
	return v.list(ctx, prefix, after, limit, true)
}

func (v *View) list(ctx context.Context, prefix, after string, limit int, reverse bool) (entries []event.Entry, next string, err error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, "", err
	}
	if err := checkPrefix(after); err != nil {
		return nil, "", err
	}
	if limit, err = checkLimit(limit, keyspace.PageEntries); err != nil {
		return nil, "", err
	}
	var reading *keyspace.Reading
	if err := v.step(ctx, func(_ *engine.Engine, stay *view.View) error {
		reading = stay.Read()
		return nil
	}); err != nil {
		return nil, "", err
	}
	defer reading.Release()
	return reading.List(prefix, after, limit, reverse)
}

func checkPrefix(prefix string) error {
	if prefix == "" {
		return nil
	}
	return roles.CheckKey(prefix)
}

// checkLimit reads 0, or anything above most, as most.
func checkLimit(limit, most int) (int, error) {
	if limit < 0 {
		return 0, ErrInvalid.Errorf("the limit is %d; give a positive one, or none", limit)
	}
	return min(cmp.Or(limit, most), most), nil
}
