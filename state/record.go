package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Record is one write to one key. That of a counter has the sum as its value, and the version and the writer of its newest add.
type Record struct {
	Map, Key string
	Value    value.Value // nil for an erase, for a key never written, and once it has expired
	Version  Version     // 0 for a key never written
	Writer   roles.Member
	Tag      Tag   // of a durable value
	Expires  int64 // when its lifetime ends, in Unix microseconds by the room's clock, or 0
	Expired  bool
	Prefix   bool // it is a commit's erase of every key that starts with Key
	Channel  routes.Channel
}

func (r Record) place() place {
	if r.Prefix {
		return prefixPlace(place{r.Map, r.Key})
	}
	return place{r.Map, r.Key}
}

// Change is a key's winning write on one channel, before and after.
type Change struct{ Before, After Record }

func (c Change) changed() bool {
	return c.Before.Version != c.After.Version || c.Before.Writer != c.After.Writer || c.Before.Tag != c.After.Tag || !slices.Equal(c.Before.Value, c.After.Value)
}
