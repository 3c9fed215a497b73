package cells

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"
	"unsafe"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// Edits is what the log holds for one chunk at one instant. It never changes, and its zero value has no edits.
// Only the patches' headers have been read, so it is cheap to make.
type Edits struct {
	at      chunk.Coord
	size    int      // the map's chunk size
	patches []stored // in the order of their keys
	drops   []state.Record
	dropped dropped
	latest  stamp // the highest that any of those holds

	live  []stored // the patches that are of the map's size, and not wholly dropped
	bytes int      // of those
}

// stored is a patch as the log has it.
type stored struct {
	state.Record
	key Key
	header
}

// Read returns the edits of the chunk at a place, in a scope whose chunks have some size.
func Read(snap *state.Snapshot, scope string, at chunk.Coord, size int) (Edits, error) {
	found := Edits{at: at, size: size}
	err := Each(snap, scope, chunkPrefix(at), size, func(e Edits) bool {
		found = e
		return false
	})
	return found, err
}

// Each visits the edits of every chunk that has keys under a prefix, until visit returns false. They may be Empty.
func Each(snap *state.Snapshot, scope, prefix string, size int, visit func(Edits) bool) error {
	var e *Edits
	more := true
	erased := sync.OnceValues(func() (state.Record, error) { // most chunks have no edits, and need not read it
		rec, _, err := snap.Get(scope, ErasedKey)
		return rec, err
	})
	var unread error
	finish := func() bool {
		var rec state.Record
		rec, unread = erased()
		e.addErased(snap.Members.Table, rec)
		return unread == nil && visit(e.finish())
	}
	err := snap.Scan(scope, prefix, "", func(rec state.Record) bool {
		if rec.Value == nil || rec.Expires != 0 { // a patch has no lifetime
			return true
		}
		key, ok := ParseKey(rec.Key)
		if !ok {
			return true
		}
		if e != nil && e.at != key.Chunk {
			more, e = finish(), nil
		}
		if e == nil {
			e = &Edits{at: key.Chunk, size: size}
		}
		e.add(key, rec)
		return more
	})
	if err == nil && more && e != nil {
		finish()
	}
	return cmp.Or(err, unread)
}

func (e *Edits) add(key Key, rec state.Record) {
	if key.slot == dropSlot {
		e.drops = append(e.drops, rec)
		return
	}
	r := readerOf(rec.Value)
	if h := r.header(rec.Version); !r.failed {
		e.patches = append(e.patches, stored{rec, key, h})
	}
}

// finish works out the rest from the patches and the drops.
func (e *Edits) finish() Edits {
	e.dropped, e.live, e.bytes = dropped{}, nil, 0
	for _, rec := range e.drops {
		e.dropped.read(rec)
	}
	e.dropped.tidy()
	for _, spans := range e.dropped {
		e.latest = max(e.latest, spans[len(spans)-1].last)
	}
	for _, p := range e.patches {
		e.latest = max(e.latest, p.last)
		if p.size == e.size && !e.dropped.covers(p.key.Series, p.span) && e.bytes+len(p.Value) <= maxBytesRead {
			e.live, e.bytes = append(e.live, p), e.bytes+len(p.Value)
		}
	}
	return *e
}

// Chunk returns the chunk's place.
func (e Edits) Chunk() chunk.Coord { return e.at }

// Size returns the chunk's edge.
func (e Edits) Size() int { return e.size }

// Empty reports whether there is nothing to lay over the chunk.
func (e Edits) Empty() bool { return len(e.live) == 0 }

// Bytes returns the size of the patches that count. The time that Over takes follows it.
func (e Edits) Bytes() int { return e.bytes }

// Footprint returns about how many bytes of memory it holds, with the patches that do not count.
func (e Edits) Footprint() (size int) {
	for _, p := range e.patches {
		size += len(p.Key) + len(p.Value) + int(unsafe.Sizeof(p))
	}
	for _, rec := range e.drops {
		size += len(rec.Key) + 3*len(rec.Value)
	}
	return size
}

// Sum is equal on nodes that hold the same writes.
func (e Edits) Sum() [sha256.Size]byte {
	all := binary.AppendUvarint(nil, uint64(e.size))
	add := func(rec state.Record) {
		all = binary.BigEndian.AppendUint64(append(append(all, rec.Key...), 0), uint64(rec.Version))
		all = binary.BigEndian.AppendUint32(all, crc32.ChecksumIEEE(rec.Value))
	}
	for _, p := range e.live {
		add(p.Record)
	}
	for _, rec := range e.drops {
		add(rec)
	}
	return sha256.Sum256(all)
}

// decode returns a patch without the edits that have been dropped. One that is malformed has none.
func (e Edits) decode(s stored) *patch {
	p := decodePatch(s.Record)
	if p == nil {
		return &patch{size: e.size}
	}
	if len(e.dropped[s.key.Series])+len(e.dropped[everySeries]) > 0 {
		p.edits = slices.DeleteFunc(p.edits, func(each edit) bool { return e.dropped.covers(s.key.Series, span{each.stamp, each.stamp}) })
	}
	return p
}

// merged returns the edits that count. Ties between stamps go by the order of the keys, and so by series.
func (e Edits) merged() *patch {
	patches := make([]*patch, len(e.live))
	for i, s := range e.live {
		patches[i] = e.decode(s)
	}
	return merge(e.size, patches...)
}
