package checkpoint

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
)

const (
	usualPageSize = 16 << 10
	// A key's hash ends no page that is short, or a member could choose keys that get a page each. Its size ends one that is long.
	shortPageSize = usualPageSize / 16
	longPageSize  = 4 * usualPageSize
	// usualOverhead is about what an entry takes beside its value and its totals.
	usualOverhead  = 16
	usualTallySize = 32
)

// Builder makes a checkpoint from entries. Those of one map must come together, and in order.
type Builder struct {
	manifest         Manifest
	writers          map[roles.Member]uint32
	live, tombstones openPage
	closed           []Built
}

// Built is a page with its bytes.
type Built struct {
	*Page
	Raw []byte
}

type openPage struct {
	Page
	raw  []byte
	last Entry
}

// NewBuilder starts a checkpoint. If it follows another it numbers the writers as that did, so that pages can stay the same.
func NewBuilder(after *Manifest) *Builder {
	b := &Builder{manifest: Manifest{Format: format}, writers: map[roles.Member]uint32{}}
	b.Writer(roles.Member{})
	if after != nil {
		for _, w := range after.Writers {
			b.Writer(w.Member)
		}
	}
	return b
}

// Writer returns a member's index.
func (b *Builder) Writer(m roles.Member) uint32 {
	index, known := b.writers[m]
	if !known {
		index = uint32(len(b.manifest.Writers))
		b.writers[m], b.manifest.Writers = index, append(b.manifest.Writers, Writer{Member: m})
	}
	return index
}

// Add takes the next entry.
func (b *Builder) Add(e Entry) {
	mapID, _ := Split(e.Position)
	p, tombstone := &b.live, !e.Live() && mapID != PrefixMap
	if tombstone {
		p = &b.tombstones
	}
	weight := usualOverhead + len(e.Value) + len(e.tallies)
	if p.Keys > 0 && (p.Map() != mapID || len(p.raw)+weight > longPageSize) {
		b.close(p)
	}
	if p.Keys == 0 {
		p.First, p.Tombstones = cbor.ByteString(e.Position), tombstone
	}
	before := len(p.raw)
	p.raw = e.appendTo(p.raw, &p.last, tombstone)
	p.Keys, p.Newest, p.last = p.Keys+1, max(p.Newest, e.Version), Entry{Position: e.Position, Version: e.Version}
	for t := range e.Tallies {
		p.Newest = max(p.Newest, t.Version)
		b.manifest.Writers[t.Adder].Bytes += usualTallySize
	}
	b.manifest.Writers[e.Writer].Bytes += int64(len(p.raw) - before - len(e.tallies))
	// Content-defined chunking: where pages end depends on the entries, and not on how far into the map they are.
	if len(p.raw) >= shortPageSize && xxhash.Sum64String(e.Position)%usualPageSize < uint64(weight) {
		b.close(p)
	}
}

func (b *Builder) close(p *openPage) {
	if p.Keys == 0 {
		return
	}
	p.ID, p.Size, p.Last = roles.Hash(p.raw), uint32(len(p.raw)), cbor.ByteString(p.last.Position)
	if p.Tombstones {
		b.manifest.Tombstones = append(b.manifest.Tombstones, p.Page)
	} else {
		b.manifest.Live = append(b.manifest.Live, p.Page)
	}
	b.closed = append(b.closed, Built{new(p.Page), p.raw})
	*p = openPage{}
}

// Take returns the pages that have been closed since it was last called.
func (b *Builder) Take() (pages []Built) {
	pages, b.closed = b.closed, nil
	return pages
}

// Finish closes the last pages, for Take, and returns the manifest.
func (b *Builder) Finish() (*Manifest, error) {
	b.close(&b.live)
	b.close(&b.tombstones)
	m := &b.manifest
	slices.SortFunc(m.Live, func(a, b Page) int { return cmp.Compare(a.First, b.First) })
	raw, err := cbor.Marshal(m)
	m.Parts = slices.Collect(slices.Chunk(raw, partSize))
	if len(m.Parts) > roles.MaxManifestParts {
		return nil, roles.TooLarge.Errorf("the room is too large for one checkpoint: it would have %d pages", len(m.Live)+len(m.Tombstones))
	}
	return m, err
}
