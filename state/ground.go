package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// ground is what a room's slots lie on, and what a reader must know of their tables. It is immutable once an update has ended.
type ground struct {
	progress
	layers []*layer
	// shelved holds the checkpoints that were in use when they turned void.
	shelved  []roles.ID
	prefixes prefixErases
}

// progress is stored with each update that changes it. A folder of format 1 has none.
type progress struct {
	// Epoch counts the changes to the layers.
	Epoch uint64 `cbor:"1,keyasint,omitempty"`
	// Graves is set once a slot has gone to that table.
	Graves bool `cbor:"2,keyasint,omitempty"`
	// Buried is the room's time up to which expired values may have gone there too.
	Buried int64 `cbor:"3,keyasint,omitempty"`
	// Shared is the version up to which this member's writes are known to have reached another.
	Shared Version `cbor:"4,keyasint,omitempty"`
	// Agreed is a time, in Unix microseconds, that both this member's clock and another's have passed.
	Agreed int64 `cbor:"5,keyasint,omitempty"`
	Sweep  sweep `cbor:"6,keyasint,omitzero"`
	// Rejudging is set while that chore is pending.
	Rejudging bool `cbor:"7,keyasint,omitempty"`
	// Spared is set while some void commits stay current, because a checkpoint that this node lacks may restate them.
	Spared bool `cbor:"8,keyasint,omitempty"`
	// Doubtful is set if a key may show a value that a missing page of tombstones takes away.
	Doubtful bool `cbor:"9,keyasint,omitempty"`
}

// inFlux reports whether a slot may be in the wrong table, or hold a write that a checkpoint beats.
func (g *ground) inFlux(asOf int64) bool {
	return g.Sweep.Flux || asOf < g.Buried || slices.ContainsFunc(g.layers, (*layer).partial)
}

// layer is a checkpoint that is in use. A room seldom has more than one.
type layer struct {
	layerRecord
	*checkpoint.Manifest
	cache *pageCache
}

type layerRecord struct {
	_  struct{} `cbor:",toarray"`
	ID roles.ID // of its entry
	// Partial is set while pages are missing: in a first sync, or after damage.
	Partial bool
}

// layersRecord is the layers as they are stored.
type layersRecord struct {
	Layers  []layerRecord `cbor:"1,keyasint,omitempty"`
	Shelved []roles.ID    `cbor:"2,keyasint,omitempty"`
}

func newLayer(id roles.ID, m *checkpoint.Manifest, partial bool) *layer {
	return &layer{layerRecord{ID: id, Partial: partial}, m, new(pageCache)}
}

func (l *layer) partial() bool { return l.Partial }

func (l *layer) restated(version uint64, writer uint32, mark uint64) writerVersion {
	wv := writerVersion{version: Version(version), writer: l.Writers[writer].Member, restated: true}
	binary.BigEndian.PutUint64(wv.commit[:], mark)
	return wv
}

func (l *layer) setIn(e checkpoint.Entry) set {
	return set{l.restated(e.Version, e.Writer, e.Mark), winning{value: e.Value}}
}

func (l *layer) tallyOf(t checkpoint.Tally) tally {
	wv := l.restated(t.Version, t.Adder, t.Mark)
	return tally{tallyID{base{l.Writers[t.BaseWriter].Member, Version(t.BaseVersion), t.OnNothing}, t.Run, wv.writer}, wv, t.Total}
}

// pageCache is a direct-mapped cache of a layer's small pages, safe for concurrent use.
type pageCache [128]atomic.Pointer[checkpoint.Built]

const maxCachedPage = 80 << 10

func (c *pageCache) line(p *checkpoint.Page) *atomic.Pointer[checkpoint.Built] {
	return &c[int(p.ID[0])%len(c)]
}

func (c *pageCache) get(p *checkpoint.Page) []byte {
	if cached := c.line(p).Load(); cached != nil && cached.Page == p {
		return cached.Raw
	}
	return nil
}

func (c *pageCache) put(p *checkpoint.Page, raw []byte) {
	if len(raw) <= maxCachedPage {
		c.line(p).Store(&checkpoint.Built{Page: p, Raw: raw})
	}
}

// whole returns the checkpoints of which no page is missing.
func (g *ground) whole() (ids []roles.ID) {
	for _, l := range g.layers {
		if !l.Partial {
			ids = append(ids, l.ID)
		}
	}
	return ids
}

func (g *ground) layer(id roles.ID) *layer {
	if at := slices.IndexFunc(g.layers, func(l *layer) bool { return l.ID == id }); at >= 0 {
		return g.layers[at]
	}
	return nil
}

func (g *ground) layersRecord() []byte {
	record := layersRecord{Shelved: g.shelved}
	for _, l := range g.layers {
		record.Layers = append(record.Layers, l.layerRecord)
	}
	return encodeRecord(record)
}

func encodeRecord(v any) []byte {
	raw, _ := cbor.Marshal(v) // callers pass only plain structs
	return raw
}

// decodeRecord leaves v as it is if the record is absent.
func decodeRecord(raw []byte, v any) error {
	if raw != nil && cbor.Unmarshal(raw, v) != nil {
		return errDamaged
	}
	return nil
}

// loadGround reads the ground of a snapshot that has none yet.
func (s *Snapshot) loadGround() error {
	s.ground = new(ground)
	r, record := s.reader(), layersRecord{}
	stored := r.get(s.space.key(tableProgress))
	if stored == nil { // format 1 has its tombstones among the values
		s.ground.Sweep = sweep{Stage: sweepSlots}
	}
	r.fail(errors.Join(decodeRecord(stored, &s.ground.progress), decodeRecord(r.get(s.space.key(tableLayers)), &record)))
	s.ground.shelved = record.Shelved
	for _, l := range record.Layers {
		m := r.manifest(s.Members.Checkpoint(l.ID))
		if m == nil {
			return cmp.Or(r.err, errDamaged)
		}
		s.ground.layers = append(s.ground.layers, newLayer(l.ID, m, l.Partial))
	}
	prefixes, err := s.readPrefixErases()
	s.ground.prefixes = prefixes
	return cmp.Or(r.err, err)
}

// manifest returns nil if the entry is, or if its manifest is not stored.
func (r *reader) manifest(e *roles.Entry) *checkpoint.Manifest {
	if e == nil {
		return nil
	}
	parts := make([][]byte, len(e.Parts))
	for i, id := range e.Parts {
		if parts[i] = r.get(r.space.key(tableManifests, id[:]...)); parts[i] == nil {
			return nil
		}
	}
	m, err := checkpoint.ParseManifest(parts)
	r.fail(err)
	return m
}

// reshape returns the update's ground, for the caller to change.
func (u *Update) reshape() *ground {
	if u.ground == u.base.ground {
		g := *u.ground
		g.layers, g.shelved, g.prefixes.shared = slices.Clone(g.layers), slices.Clone(g.shelved), true
		u.ground = &g
	}
	return u.ground
}

// storeGround puts what the update has changed of its ground.
func (u *Update) storeGround() {
	if u.ground.progress != u.base.ground.progress {
		u.put(u.log.space.key(tableProgress), encodeRecord(u.ground.progress))
	}
	if u.ground != u.base.ground && !bytes.Equal(u.ground.layersRecord(), u.base.ground.layersRecord()) {
		u.put(u.log.space.key(tableLayers), u.ground.layersRecord())
	}
}

// relaid reports whether the update has changed the layers.
func (u *Update) relaid() bool { return u.ground.Epoch != u.base.ground.Epoch }
