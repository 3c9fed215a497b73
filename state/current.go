package state

import (
	"encoding/binary"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// currentSet is the commits that a log reconciles, with how many slots point at each.
type currentSet struct{ *Update }

func (u *Update) current() currentSet { return currentSet{u} }

// pinned reports whether a commit is current with no slot pointing at it: it is on a keep-list, and has a write that a checkpoint does not beat.
func (cur currentSet) pinned(c *Commit) bool {
	return cur.log.members.Keeps(c.body.Writer, c.id) && slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool { return !cur.covered(c, w) })
}

// stillPinned is pinned for a stored commit that is on a keep-list. A sweep leaves a large one to its next stage. It asks about
// a small one now, because it goes by keys and so has the checkpoint's page at hand, where that stage would read a page for each commit.
func (cur currentSet) stillPinned(id roles.ID) bool {
	if len(cur.ground.layers) == 0 {
		return true
	}
	h, err := cur.held(id)
	cur.fail(err)
	const small = 4
	return err == nil && (cur.sweeping && len(h.body.Writes) > small || cur.pinned(h.Commit))
}

// dropRef counts one slot fewer for a commit, and retires it with its last.
func (cur currentSet) dropRef(mapID string, old writerVersion) {
	scope := old.scope(mapID)
	was, current := cur.currency(scope, old.commit)
	switch {
	case !current || was.refs == 0:
		cur.fail(errDamaged)
	case was.refs > 1:
		cur.put(cur.key(scope, old.commit), currency{was.refs - 1, was.charge}.encode())
		return
	case cur.log.members.Keeps(old.writer, old.commit) && cur.stillPinned(old.commit):
		cur.put(cur.key(scope, old.commit), currency{}.encode())
	default:
		cur.drop(scope, old.commit)
		cur.history().retire(scope, old.commit)
	}
	cur.usage.charge(old.writer, -was.charge)
}

// scope returns that of the commit, given the slot's map.
func (wv writerVersion) scope(mapID string) string {
	if wv.roomWide {
		return ""
	}
	return mapID
}

func (cur currentSet) key(scope string, id roles.ID) []byte {
	return cur.log.space.scoped(tableCurrent, scope, string(id[:]))
}

// refCount returns how many slots point at a commit, and whether it is current.
func (cur currentSet) refCount(scope string, id roles.ID) (n int, current bool) {
	c, current := cur.currency(scope, id)
	return c.refs, current
}

func (cur currentSet) currency(scope string, id roles.ID) (c currency, current bool) {
	raw := cur.get(cur.key(scope, id))
	return decodeCurrency(raw), raw != nil
}

// setRefCount is for a commit that is current.
func (cur currentSet) setRefCount(c *Commit, refs int) {
	was, _ := cur.currency(c.scope(), c.id)
	cur.usage.charge(c.body.Writer, -was.charge)
	cur.putRecord(c, refs)
}

func (cur currentSet) putRecord(c *Commit, refs int) {
	now := currency{refs: refs}
	if refs > 0 {
		now.charge = c.charge()
	}
	cur.usage.charge(c.body.Writer, now.charge)
	cur.put(cur.key(c.scope(), c.id), now.encode())
}

// add adds a commit to the reconciled set.
func (cur currentSet) add(c *Commit, refs int) {
	cur.putRecord(c, refs)
	cur.count(c.scope(), c.id, sumOf(c.id))
}

// remove takes a commit out of the reconciled set.
func (cur currentSet) remove(c *Commit) {
	was, _ := cur.currency(c.scope(), c.id)
	cur.usage.charge(c.body.Writer, -was.charge)
	cur.drop(c.scope(), c.id)
}

// drop is remove for a commit that has no charge, or whose caller gives that back.
func (cur currentSet) drop(scope string, id roles.ID) {
	cur.put(cur.key(scope, id), nil)
	cur.count(scope, id, sumOf(id).negated())
}

func (cur currentSet) count(scope string, id roles.ID, delta Sum) {
	cur.meta.Commits = cur.meta.Commits.plus(delta)
	for _, key := range [...][]byte{cur.log.space.scoped(tableScopes, scope, ""), cur.log.space.scoped(tableBuckets, scope, string(id[:1]))} {
		cur.sums[string(key)] = cur.sums[string(key)].plus(delta)
	}
}

// currency is the record of a current commit.
type currency struct {
	refs   int   // how many slots point at it
	charge int64 // 0 if none does, or it has not been counted
}

func (c currency) encode() []byte {
	raw := binary.AppendUvarint(make([]byte, 0, 8), uint64(c.refs))
	if c.charge == 0 {
		return raw
	}
	return binary.AppendUvarint(raw, uint64(c.charge))
}

func decodeCurrency(raw []byte) currency {
	refs, n := binary.Uvarint(raw)
	charge, _ := binary.Uvarint(raw[max(n, 0):])
	return currency{int(refs), int64(charge)}
}
