package checkpoint

import (
	"bytes"
	"encoding/binary"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Entry restates one key. Its members are indexes into the manifest's writers.
type Entry struct {
	Position string
	// The winning set or erase. Version is 0 for a counter that has had neither.
	Version uint64
	Writer  uint32
	Value   []byte // nil for an erase
	Mark    uint64 // the start of the id of the commit that set the value, from which games' versions are made

	tallies []byte // encoded, since most readers of a page pass them by
}

// Tally restates one running total of a counter.
type Tally struct {
	BaseWriter, Adder    uint32
	BaseVersion, Version uint64
	OnNothing            bool
	Run, Mark            uint64
	Total                int64
}

// MaxTallies is how many totals of one counter fit in a page beside its value.
const MaxTallies = 8192

// AddTally adds a total to an entry.
func (e *Entry) AddTally(t Tally) {
	base := uint64(t.BaseWriter) << 1
	if t.OnNothing {
		base |= 1
	}
	raw := binary.AppendUvarint(binary.AppendUvarint(e.tallies, base), uint64(t.Adder))
	raw = binary.AppendVarint(binary.AppendVarint(raw, int64(t.BaseVersion-e.Version)), int64(t.Version-e.Version))
	e.tallies = binary.AppendVarint(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(raw, t.Run), t.Mark), t.Total)
}

// Live reports whether the key has a value or a total.
func (e *Entry) Live() bool { return e.Value != nil || len(e.tallies) > 0 }

// Tallies yields the entry's totals.
func (e *Entry) Tallies(yield func(Tally) bool) {
	for r := (reader{rest: e.tallies}); r.more() && yield(r.tally(e.Version)); {
	}
}

// CommonPrefix returns the start that two positions, or two keys, share.
func CommonPrefix[S ~string | ~[]byte](a, b S) S {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// appendTo writes the entry as a difference from the one before it in its page.
func (e *Entry) appendTo(raw []byte, before *Entry, tombstones bool) []byte {
	shared := len(CommonPrefix(e.Position, before.Position))
	raw = binary.AppendUvarint(binary.AppendUvarint(raw, uint64(shared)), uint64(len(e.Position)-shared))
	raw = binary.AppendVarint(append(raw, e.Position[shared:]...), int64(e.Version-before.Version))
	raw = binary.AppendUvarint(raw, uint64(e.Writer))
	if tombstones {
		return raw
	}
	raw = append(binary.AppendUvarint(raw, uint64(len(e.Value))), e.Value...)
	if e.Value != nil {
		raw = binary.BigEndian.AppendUint64(raw, e.Mark)
	}
	return append(binary.AppendUvarint(raw, uint64(len(e.tallies))), e.tallies...)
}

// reader takes a page apart. Past the end of its bytes it reads zeros, and is bad.
type reader struct {
	rest       []byte
	tombstones bool
	bad        bool

	position []byte // of entry, which lacks it until a caller has wanted that one
	entry    Entry
}

func (r *reader) more() bool { return len(r.rest) > 0 && !r.bad }

func (r *reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.rest)) {
		r.bad = true
	} else if n > 0 {
		taken, r.rest = r.rest[:n:n], r.rest[n:]
	}
	return taken
}

func (r *reader) uvarint() uint64 {
	n, size := binary.Uvarint(r.rest)
	r.bad, r.rest = r.bad || size <= 0, r.rest[max(size, 0):]
	return n
}

func (r *reader) varint() int64 {
	n, size := binary.Varint(r.rest)
	r.bad, r.rest = r.bad || size <= 0, r.rest[max(size, 0):]
	return n
}

func (r *reader) word() uint64 {
	if raw := r.take(8); raw != nil {
		return binary.BigEndian.Uint64(raw)
	}
	return 0
}

func (r *reader) tally(version uint64) Tally {
	base := r.uvarint()
	return Tally{
		BaseWriter: uint32(base >> 1), OnNothing: base&1 != 0, Adder: uint32(r.uvarint()),
		BaseVersion: version + uint64(r.varint()), Version: version + uint64(r.varint()),
		Run: r.word(), Mark: r.word(), Total: r.varint(),
	}
}

func (r *reader) next() {
	e, shared := &r.entry, r.uvarint()
	if shared > uint64(len(r.position)) {
		r.bad = true
		return
	}
	r.position = append(r.position[:shared], r.take(r.uvarint())...)
	e.Version += uint64(r.varint())
	e.Writer = uint32(r.uvarint())
	if r.tombstones {
		return
	}
	if e.Value, e.Mark = r.take(r.uvarint()), 0; e.Value != nil {
		e.Mark = r.word()
	}
	e.tallies = r.take(r.uvarint())
}

// Find returns the entry at a position in a page that has passed Check. The entry points into raw.
func (p *Page) Find(raw []byte, position string) (e Entry, found bool) {
	for r := (reader{rest: raw, tombstones: p.Tombstones, position: make([]byte, 0, 128)}); r.more(); {
		if r.next(); string(r.position) >= position {
			r.entry.Position = position
			return r.entry, string(r.position) == position
		}
	}
	return e, false
}

// Entries is Find for all of a page's entries whose positions have a prefix.
func (p *Page) Entries(raw []byte, prefix string) (entries []Entry) {
	for r, wanted := (reader{rest: raw, tombstones: p.Tombstones}), []byte(prefix); r.more(); {
		if r.next(); bytes.HasPrefix(r.position, wanted) {
			r.entry.Position = string(r.position)
			entries = append(entries, r.entry)
		} else if entries != nil {
			break
		}
	}
	return entries
}

// Check refuses bytes that are not the page which the manifest describes.
func (m *Manifest) Check(p *Page, raw []byte) error {
	r, keys, last := reader{rest: raw, tombstones: p.Tombstones}, uint32(0), []byte(nil)
	for ok := len(raw) == int(p.Size) && roles.Hash(raw) == p.ID; ok && r.more(); keys++ {
		r.next()
		inOrder := keys == 0 && string(r.position) == string(p.First) || keys > 0 && bytes.Compare(last, r.position) < 0
		ok = inOrder && validPosition(string(r.position)) && m.sound(p, &r.entry)
		r.bad, last = r.bad || !ok, append(last[:0], r.position...)
	}
	if r.bad || keys != p.Keys || string(last) != string(p.Last) {
		return roles.Invalid.Errorf("page %s of a checkpoint is malformed", p.ID)
	}
	return nil
}

func (m *Manifest) sound(p *Page, e *Entry) bool {
	known := func(member uint32) bool { return int64(member) < int64(len(m.Writers)) }
	ok := e.Version <= p.Newest && known(e.Writer) && (e.Value == nil || e.Version != 0 && value.Check(e.Value) == nil)
	r := reader{rest: e.tallies}
	for ok && r.more() {
		t := r.tally(e.Version)
		ok = t.Version != 0 && t.Version <= p.Newest && known(t.Adder) && known(t.BaseWriter)
	}
	return ok && !r.bad && (p.Map() != PrefixMap || !e.Live())
}

func validPosition(position string) bool {
	if position == "" || int(position[0]) >= len(position) {
		return false
	}
	mapID, key := Split(position)
	if mapID == PrefixMap {
		return len(key) > 1 && key[:2] != Position(PrefixMap, "") && validPosition(key)
	}
	return (mapID == "" || roles.CheckMap(mapID) == nil) && roles.CheckKey(key) == nil
}
