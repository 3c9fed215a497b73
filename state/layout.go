package state

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// The store's keys. Entries with their pages, commits and checkpoints are the truth; every other
// table of a room can be rebuilt from them.
const (
	tableDirectory = 'd' // room ID → the room's number
	tableMetadata  = 'n' // room ID, name → what the node wants to remember
	tableTrash     = 'x' // number of a room that is being erased
	tableRooms     = 'r' // number, then one of the tables below

	// A first sync brings commits in ascending order, and writes no table that sorts before
	// theirs. So Badger's newer files begin after the older commits, and it need not rewrite those.
	tableMeta        = 'm'
	tableEntries     = 'e' // position → entry
	tablePages       = 'p' // ID → keep-list page
	tableLoose       = 'f' // ID of such a page that no entry names yet
	tableCommits     = 'c' // ID → time received, commit: current, history and set aside alike
	tableCurrent     = 'l' // scope, ID → how many slots point at the commit, and its charge
	tableBuckets     = 'k' // scope, first byte of an ID → Sum of the current commits there
	tableScopes      = 's' // scope → Sum of its current commits
	tableSlots       = 'v' // map, key → slot
	tableGraves      = 'g' // the same, for a slot that has no value and hides none; scans do not pass these
	tableTallies     = 't' // map, key, tallyID → the rest of the tally
	tableExpiries    = 'y' // end of a winner's lifetime, map, key
	tableOverwritten = 'o' // map, key → the winner's writer and the value that lost, until a game has heard of it; see lossPrefix
	tableLayers      = 'j' // the checkpoints in use
	tableManifests   = 'i' // ID → part of a checkpoint's manifest
	tableRestated    = 'q' // ID → page of a checkpoint
	tableProgress    = 'w' // where the chores stand
	tableAccounts    = 'z' // member → what it stores; alone, how far the counting of an older log has come
	tableHistory     = 'h' // position → retired
	tableAside       = 'a' // ID of a commit that turned void
	tableUntold      = 'u' // ID of a set-aside commit whose writer's game has yet to hear of it
)

var errDamaged = errors.New("a stored record is damaged")

// keyspace is the prefix of one room's keys.
type keyspace [5]byte

func keyspaceOf(number []byte) keyspace { return keyspace(append([]byte{tableRooms}, number...)) }

func (k keyspace) key(table byte, rest ...byte) []byte {
	return append(append(append(make([]byte, 0, len(k)+1+len(rest)), k[:]...), table), rest...)
}

// scoped puts the length before the map or scope, so that no key can pass for
// part of another map's name.
func (k keyspace) scoped(table byte, scope, rest string) []byte {
	key := append(make([]byte, 0, len(k)+2+len(scope)+len(rest)), k[:]...)
	return append(append(append(key, table, byte(len(scope))), scope...), rest...)
}

// at is scoped for a place's position.
func (k keyspace) at(table byte, position string) []byte {
	return append(append(append(make([]byte, 0, len(k)+1+len(position)), k[:]...), table), position...)
}

// positionIn undoes at.
func positionIn(key []byte) string { return string(key[len(keyspace{})+1:]) }

// place is a key in a map, or in "" if it is room-wide.
type place struct{ mapID, key string }

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.mapID, b.mapID), cmp.Compare(a.key, b.key))
}

// position is a place as the store and a checkpoint sort it.
func (p place) position() string { return checkpoint.Position(p.mapID, p.key) }

func placeAt(position string) (p place) {
	p.mapID, p.key = checkpoint.Split(position)
	return p
}

func (k keyspace) numbered(table byte, n uint64) []byte {
	return binary.BigEndian.AppendUint64(k.key(table), n)
}

// splitKey returns a zero table for a key that is no room's.
func splitKey(key []byte) (space keyspace, table byte) {
	if len(key) <= len(space) || key[0] != tableRooms {
		return space, 0
	}
	return keyspace(key), key[len(space)]
}

// splitScoped undoes scoped.
func splitScoped(key []byte) (scope, rest string) {
	const start = len(keyspace{}) + 2
	both, size := string(key[start:]), key[start-1]
	return both[:size], both[size:]
}

// isVital picks the records that are stored twice: those without which a node could not ask its rooms' members for the rest.
func isVital(key []byte) bool {
	_, table := splitKey(key)
	return key[0] == tableDirectory || key[0] == tableMetadata || key[0] == tableTrash || table == tableEntries || table == tablePages ||
		table == tableLayers || table == tableManifests
}

// meta is a room's totals.
type meta struct {
	Entries, Commits Sum // the reconciled set
	// The history is a queue, from Oldest up to but not including Next.
	HistoryOldest, HistoryNext, HistorySize uint64
	// Newest is at least the highest version that new writes must pass, and Beyond
	// is the lowest that is held but too far ahead, or 0. When the horizon crosses
	// either, the commits are judged again.
	Newest, Beyond Version
	// Size is the bytes of the slots, of the checkpoints, and of the commits that are not in the history.
	Size int64
}

func encodeFixed(v any) []byte {
	raw, _ := binary.Append(nil, binary.BigEndian, v) // callers pass only fixed-size types
	return raw
}

func decodeFixed(raw []byte, v any) error {
	if n, err := binary.Decode(raw, binary.BigEndian, v); err != nil || n != len(raw) {
		return errDamaged
	}
	return nil
}

// held is a stored commit.
type held struct {
	*Commit
	// received is when it reached this node, in Unix milliseconds; 0 if it came
	// with the node's first sync.
	received int64
}

const heldHeadSize = 8

// stamp returns one of its writes as a slot points at it. The caller sets roomWide, if that matters to it.
func (h held) stamp(w commitWrite) writerVersion {
	return writerVersion{version: w.Version, writer: h.body.Writer, commit: h.id, since: h.received}
}

func (h held) encode() []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, heldHeadSize+len(h.raw)), uint64(h.received)), h.raw...)
}

func decodeHeld(id roles.ID, record []byte) (held, error) {
	if len(record) < heldHeadSize {
		return held{}, errDamaged
	}
	c := &Commit{id: id, raw: slices.Clone(record[heldHeadSize:])}
	var read bool
	if c.body, read = fastDecodeCommit(c.raw); !read {
		var err error
		if c.body, err = unsealCommit(c.raw, roles.UnsealTrusted); err != nil {
			return held{}, errDamaged
		}
	}
	return held{c, int64(binary.BigEndian.Uint64(record))}, nil
}

// writerOfHeld reads a stored commit's writer without decoding it.
func writerOfHeld(record []byte) (m roles.Member) {
	copy(m[:], record[min(len(record), heldHeadSize+writerOffset):])
	return m
}
