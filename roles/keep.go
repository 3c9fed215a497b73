package roles

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
)

// A page of a keep-list is a CBOR byte string with a four-byte length: commit
// IDs, back to back, in ascending order.
const (
	pageHeadSize = 5
	IDsPerPage   = 16384
	maxKeepPages = 8192 // 134 million commits
	idSize       = len(ID{})
)

// HasKeepList reports whether entries of this kind can take a right away.
func (k Kind) HasKeepList() bool { return Change{Kind: k, Inherits: true}.usedFields().Inherits }

// KeepList is the pages of a keep-list, and their IDs.
type KeepList struct {
	IDs   []ID
	Pages [][]byte
}

// Add puts some commits on new pages.
func (k *KeepList) Add(commits []ID) {
	sorted := slices.Clone(commits)
	slices.SortFunc(sorted, ID.Compare)
	for ids := range slices.Chunk(slices.Compact(sorted), IDsPerPage) {
		page := binary.BigEndian.AppendUint32(append(make([]byte, 0, pageHeadSize+len(ids)*idSize), 0x5a), uint32(len(ids)*idSize))
		for _, id := range ids {
			page = append(page, id[:]...)
		}
		k.IDs, k.Pages = append(k.IDs, Hash(page)), append(k.Pages, page)
	}
}

// Complete reports whether e holds every page of its keep-list. Only then does it apply.
func (e *Entry) Complete() bool { return len(e.Pages) == len(e.Keep) }

// AddPage gives an incomplete entry the next page of its keep-list.
func (e *Entry) AddPage(page []byte) error {
	if e.Complete() || Hash(page) != e.Keep[len(e.Pages)] {
		return Invalid.Errorf("the page is not the next one of entry %s", e.ID)
	}
	size := len(page) - pageHeadSize
	if size <= 0 || size%idSize != 0 || size > IDsPerPage*idSize ||
		page[0] != 0x5a || binary.BigEndian.Uint32(page[1:]) != uint32(size) {
		return Invalid.Errorf("entry %s has a malformed keep-list", e.ID)
	}
	e.Pages = append(e.Pages, page)
	return nil
}

// Kept returns how many commits e's keep-list names.
func (e *Entry) Kept() (n int) {
	for _, page := range e.Pages {
		n += (len(page) - pageHeadSize) / idSize
	}
	return n
}

// lists reports whether e's keep-list names the commit. A list that its signer
// left unsorted only misses commits, and misses the same ones on every node.
func (e *Entry) lists(commit ID) bool {
	for _, page := range e.Pages {
		ids := page[pageHeadSize:]
		if bytes.Compare(commit[:], ids[:idSize]) < 0 || bytes.Compare(commit[:], ids[len(ids)-idSize:]) > 0 {
			continue
		}
		_, found := sort.Find(len(ids)/idSize, func(i int) int {
			return bytes.Compare(commit[:], ids[i*idSize:][:idSize])
		})
		if found {
			return true
		}
	}
	return false
}
