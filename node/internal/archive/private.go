package archive

import (
	"bytes"
	"fmt"

	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// A save holds private values sealed, even the saver's own, and a load copies them as they are. They open only under the
// key that they were written to, so they never move to another member's id. But a file can also have a plain value for a
// private row, if it was written by hand or under another table. That must not reach the log as it is.

// sealed returns a file's value as a key is to hold it under a table. If the key names no member, only this node can read it.
func (c Config) sealed(table *routes.Table, key string, v value.Value) (value.Value, error) {
	if v == nil || !table.HasPrivateRows() || secret.IsSealed(v) {
		return v, nil
	}
	route := table.Resolve(key)
	if !route.Private() {
		return v, nil
	}
	owner, named := secret.OwnerOf(route)
	if !named {
		owner = c.Self
	}
	v, err := c.Keyring.Seal(owner, key, v)
	if err != nil {
		return nil, fmt.Errorf("a value of a private row cannot be sealed, so change it in an export: %w", err)
	}
	return v, nil
}

// holds reports whether a key has a file's value already, and would have it in the same form if that were loaded.
func (c Config) holds(table *routes.Table, now state.Record, want value.Value) bool {
	if secret.IsSealed(now.Value) && want != nil && !secret.IsSealed(want) && table.Resolve(now.Key).Private() {
		return bytes.Equal(c.Keyring.Open(now.Key, now.Value), want)
	}
	return bytes.Equal(now.Value, want)
}
