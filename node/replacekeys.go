package node

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// maxMovedAtOnce bounds the keys that one commit moves, so that games' writes go on between them.
const maxMovedAtOnce = 64

var (
	errWrittenSince = ErrTaken.Errorf("someone wrote it after its owner was retired, and the new key has a value too; erase the one that is not wanted")
	errSealed       = ErrForbidden.Errorf("its value is private, and only the old identity and the member who wrote it can read it; if that is a mod, it can run the replacement again")
)

// keyMove moves the durable keys that one member owns to another's id. A key is written and its original is
// erased in one commit, so there is no progress to record: whatever is still under the old id has yet to move.
type keyMove struct {
	*moderator
	from, to Member
	retired  int64 // when from was, in Unix milliseconds
	done     Replacement
}

func (k *keyMove) snapshot() *state.Snapshot {
	return driver.Query(k.driver, func(e *engine.Engine) *state.Snapshot { return e.Commits.Snapshot() })
}

func (k *keyMove) run(ctx context.Context) error {
	snap := k.snapshot()
	defer snap.Release()
	mapIDs, err := snap.Maps(math.MaxInt)
	if err != nil {
		return err
	}
	prefixes := ownerPrefixes(snap.Members.Table)
	for _, mapID := range append([]string{""}, mapIDs...) {
		for i, prefix := range prefixes {
			// A key that has the id in two places is moved at the first.
			wanted := func(key string) bool {
				route := snap.Members.Table.Resolve(key)
				return (route.Author == k.from.ID || route.Person == k.from.ID) &&
					slices.IndexFunc(prefixes, func(p string) bool { return k.follows(key, p) }) == i
			}
			if err := k.moveUnder(ctx, snap, Place{mapID, prefix + k.from.ID}, wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

// ownerPrefixes returns the prefixes that the id of a key's owner follows.
func ownerPrefixes(table *routes.Table) (prefixes []string) {
	for _, row := range table.Rows() {
		if prefixes = append(prefixes, row.Author...); row.Personal {
			prefixes = append(prefixes, row.Prefix)
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}

// follows reports whether the old id is the segment after a prefix.
func (k *keyMove) follows(key, prefix string) bool {
	rest, found := strings.CutPrefix(key, prefix)
	segment, _, _ := strings.Cut(rest, ":")
	return found && segment == k.from.ID
}

// moveUnder moves the wanted keys that have a prefix, a page at a time.
func (k *keyMove) moveUnder(ctx context.Context, snap *state.Snapshot, prefix Place, wanted func(key string) bool) error {
	for after := ""; ; {
		var keys []string
		size := 0
		if err := snap.Scan(prefix.Map, prefix.Key, after, func(rec state.Record) bool {
			if rec.Value != nil && wanted(rec.Key) {
				keys, size = append(keys, rec.Key), size+len(rec.Value)
			}
			return len(keys) < maxMovedAtOnce && size < value.MaxSize/4
		}); err != nil || len(keys) == 0 {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := k.driver.Update(context.WithoutCancel(ctx), func(u *state.Update) error { return k.move(u, prefix.Map, keys) }); err != nil {
			return err
		}
		after = keys[len(keys)-1]
	}
}

// move moves some keys of a map with the values that they have now.
func (k *keyMove) move(u *state.Update, mapID string, keys []string) error {
	prefixes := ownerPrefixes(u.Members().Table)
	var writes []state.Write
	commit := func() error {
		if len(writes) == 0 {
			return nil
		}
		return u.Write(state.Call{Map: mapID, Writes: writes})
	}
	for _, key := range keys {
		old := u.Get(mapID, key)
		if old.Value == nil {
			continue
		}
		for _, prefix := range prefixes {
			if k.follows(key, prefix) {
				key = prefix + k.to.ID + key[len(prefix)+len(k.from.ID):]
			}
		}
		taken := u.Get(mapID, key).Value != nil
		pair, err := k.writesFor(u, old, key, taken)
		if err != nil {
			k.done.Skipped = append(k.done.Skipped, SkippedKey{Place{mapID, old.Key}, err})
			continue
		}
		if state.CheckBatch(append(writes, pair...)) != nil { // values have grown since the page was read
			if err := commit(); err != nil {
				return err
			}
			writes = nil
		}
		writes = append(writes, pair...)
		if k.done.Moved++; taken {
			k.done.Overwritten = append(k.done.Overwritten, Place{mapID, key})
		}
	}
	return commit()
}

// writesFor returns the two writes that move a record to a key, or why it stays. A counter moves as its sum.
func (k *keyMove) writesFor(u *state.Update, old state.Record, key string, taken bool) ([]state.Write, error) {
	// What a newcomer's game starts with gives way to the player's own things. But a stray
	// write to the old id must not, at a later call, replace what the player has had since.
	if taken && old.Writer != k.from.key() && old.Version.Time().UnixMilli() > k.retired {
		return nil, errWrittenSince
	}
	moved, err := k.resealed(u.Members().Table, old, key)
	if err != nil {
		return nil, err
	}
	pair := []state.Write{{Key: key, Value: moved, Expires: old.Expires}, {Key: old.Key}}
	return pair, u.Admits(state.Call{Map: old.Map, Writes: pair})
}

// resealed returns a record's value as another key is to hold it. A sealed one opens only under its own key, so it must be sealed anew.
func (k *keyMove) resealed(table *routes.Table, old state.Record, key string) (value.Value, error) {
	route := table.Resolve(key)
	if !secret.IsSealed(old.Value) && !route.Private() {
		return old.Value, nil
	}
	// One from before its row was private stays too if it is withheld, or moving it would show it to its new writer.
	plain, _ := k.keyring.Read(table, old)
	owner, named := secret.OwnerOf(route)
	if plain == nil || !named {
		return nil, errSealed
	}
	return k.keyring.Seal(owner, key, plain)
}
