package keyspace

import (
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// A page of a list or a snapshot ends with the entry that reaches either limit.
const (
	PageEntries = 1000
	pageSize    = 32 << 10 // of keys and values
)

// Reading is the keys that one member in one map sees at one instant. It needs no lock, and is safe for concurrent use.
type Reading struct {
	stores  *state.Reading
	keyring *secret.Keyring
}

// Read returns what the session's view sees now. The caller releases it.
func (s *Session) Read() *Reading {
	return &Reading{s.keys.cfg.Realtime.Read(s.keys.cfg.Durable.Snapshot(), s.Map), s.Keyring()}
}

// Retain adds a holder, and returns r.
func (r *Reading) Retain() *Reading {
	r.stores.Retain()
	return r
}

// Release ends one holder's use of r.
func (r *Reading) Release() { r.stores.Release() }

// Page returns the first keys under prefix that come after after, as a watch has them. next is "" at their end.
func (r *Reading) Page(prefix, after string) (entries []event.Entry, next string, err error) {
	return r.page(state.Query{Prefix: prefix, After: after, MaxRecords: PageEntries, Merge: func(durable, realtime state.Record) state.Record {
		return registers{durable, realtime}.winner()
	}})
}

// List is Page for at most limit keys, as Get has them, and in descending order if reverse is set.
func (r *Reading) List(prefix, after string, limit int, reverse bool) (entries []event.Entry, next string, err error) {
	table := r.stores.Members().Table
	return r.page(state.Query{Prefix: prefix, After: after, Reverse: reverse, MaxRecords: limit, Merge: func(durable, realtime state.Record) state.Record {
		return registers{durable, realtime}.settled(table.Resolve(realtime.Key))
	}})
}

func (r *Reading) page(q state.Query) (entries []event.Entry, next string, err error) {
	table := r.stores.Members().Table
	q.MaxSize, q.Show = pageSize, func(rec state.Record) value.Value {
		v, _ := r.keyring.Read(table, rec)
		return v
	}
	records, more, err := r.stores.Page(q)
	entries = make([]event.Entry, len(records))
	for i, rec := range records {
		entries[i] = entryOf(r.stores.Members(), rec)
	}
	if more {
		next = records[len(records)-1].Key
	}
	return entries, next, err
}
