package checkpoint

import (
	"slices"
	"sort"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
)

const (
	format = 1
	// MaxPageSize bounds a page, and a part of a manifest. It holds the largest value, and is under Badger's value threshold.
	MaxPageSize = 1000 << 10
	partSize    = 256 << 10
)

// Manifest is a checkpoint's index. It is immutable.
type Manifest struct {
	Format  uint8    `cbor:"1,keyasint"`
	Writers []Writer `cbor:"2,keyasint"` // the first is nobody
	// The pages of each list are in order, and none holds keys of two maps.
	Live       []Page `cbor:"3,keyasint"`
	Tombstones []Page `cbor:"4,keyasint"`

	// Parts holds its bytes, in pieces that a membership entry names by their hashes.
	Parts [][]byte `cbor:"-"`
}

// Writer is a member whose writes a checkpoint restates.
type Writer struct {
	_      struct{} `cbor:",toarray"`
	Member roles.Member
	Bytes  int64 // of its entries, in the pages
}

// Page describes one page.
type Page struct {
	_           struct{} `cbor:",toarray"`
	ID          roles.ID
	First, Last cbor.ByteString // positions
	Keys, Size  uint32
	Newest      uint64 // the highest version in it
	Tombstones  bool
}

// Map returns the map that the page's keys are in.
func (p *Page) Map() string {
	mapID, _ := Split(string(p.First))
	return mapID
}

var decoder, _ = cbor.DecOptions{MaxArrayElements: 1 << 20}.DecMode()

// ParseManifest reads a manifest's parts, whose hashes the caller has checked.
func ParseManifest(parts [][]byte) (*Manifest, error) {
	m := &Manifest{Parts: parts}
	err := decoder.Unmarshal(slices.Concat(parts...), m)
	if m.Format > format {
		return nil, roles.Protocol.Errorf("a checkpoint is of format %d and this node reads %d; upgrade this node", m.Format, format)
	}
	if err != nil || m.Format != format || len(m.Writers) == 0 || !inOrder(m.Live, false) || !inOrder(m.Tombstones, true) {
		return nil, roles.Invalid.Errorf("the manifest of a checkpoint is malformed")
	}
	return m, nil
}

func inOrder(pages []Page, tombstones bool) bool {
	for i, p := range pages {
		if p.Tombstones != tombstones || p.Size > MaxPageSize || p.Keys == 0 || p.First > p.Last || i > 0 && pages[i-1].Last >= p.First ||
			!validPosition(string(p.First)) || !validPosition(string(p.Last)) {
			return false
		}
		if mapID, _ := Split(string(p.Last)); mapID != p.Map() || tombstones && mapID == PrefixMap {
			return false
		}
	}
	return true
}

// Pages yields every page, the live ones first.
func (m *Manifest) Pages(yield func(*Page) bool) {
	for _, pages := range [...][]Page{m.Live, m.Tombstones} {
		for i := range pages {
			if !yield(&pages[i]) {
				return
			}
		}
	}
}

// Size returns the bytes of the manifest and its pages.
func (m *Manifest) Size() (size int64) {
	for _, part := range m.Parts {
		size += int64(len(part))
	}
	for p := range m.Pages {
		size += int64(p.Size)
	}
	return size
}

// Newest returns the highest version in the checkpoint.
func (m *Manifest) Newest() (version uint64) {
	for p := range m.Pages {
		version = max(version, p.Newest)
	}
	return version
}

// Seek returns the index of the first of some pages that does not end before a position.
func Seek(pages []Page, position string) int {
	return sort.Search(len(pages), func(i int) bool { return string(pages[i].Last) >= position })
}

// Covering returns the page whose range has a position in it, or nil.
func Covering(pages []Page, position string) *Page {
	if at := Seek(pages, position); at < len(pages) && string(pages[at].First) <= position {
		return &pages[at]
	}
	return nil
}

// Has reports whether the checkpoint has a page.
func (m *Manifest) Has(page *Page) bool {
	pages := m.Live
	if page.Tombstones {
		pages = m.Tombstones
	}
	own := Covering(pages, string(page.First))
	return own != nil && own.ID == page.ID
}

// Scope returns the part of the room that needs the page: its map, or "" for the erases of prefixes.
func (p *Page) Scope() string {
	if mapID := p.Map(); mapID != PrefixMap {
		return mapID
	}
	return ""
}
