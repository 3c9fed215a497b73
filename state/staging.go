package state

import (
	"slices"
	"sync/atomic"

	"github.com/worldnode/worldnode/roles"
)

// Staging stores the pages of long keep-lists ahead of their entries, one in each update. A page is marked as loose until an entry
// names it. Once no staging is open the loose pages are deleted, so neither a refused entry nor a kill leaves any behind.
type Staging struct {
	list   roles.KeepList
	stored int
	closed atomic.Bool
}

// NewStaging returns nil if the entries are small enough to be stored with their pages.
func NewStaging(entries []*roles.Entry) *Staging {
	s, size := &Staging{}, 0
	for _, e := range entries {
		s.list.IDs, s.list.Pages = append(s.list.IDs, e.Keep[:len(e.Pages)]...), append(s.list.Pages, e.Pages...)
		size += e.Kept()
	}
	if size <= roles.IDsPerPage {
		return nil
	}
	return s
}

// Close is called once the entries have been stored, or given up. Any goroutine may call it.
func (s *Staging) Close() { s.closed.Store(true) }

// Stage stores the next page, and reports whether there are more.
func (s *Staging) Stage(u *Update) (more bool) {
	if !slices.Contains(u.log.stagings, s) {
		u.log.stagings = append(u.log.stagings, s)
	}
	if s.stored < len(s.list.IDs) {
		id := s.list.IDs[s.stored]
		if key := u.log.space.key(tablePages, id[:]...); u.get(key) == nil {
			u.put(key, s.list.Pages[s.stored])
			u.put(u.log.space.key(tableLoose, id[:]...), present)
		}
		s.stored++
	}
	return s.stored < len(s.list.IDs)
}

// claimPage reports whether a page that a new entry names has been staged. It is then no longer loose.
func (u *Update) claimPage(id roles.ID) bool {
	key := u.log.space.key(tableLoose, id[:]...)
	staged := u.get(key) != nil
	if staged {
		u.put(key, nil)
	}
	return staged
}

// dropLoosePages comes after the update's entries have claimed theirs.
func (u *Update) dropLoosePages() {
	l := u.log
	if len(l.stagings) > 0 {
		l.stagings, l.tidy = slices.DeleteFunc(l.stagings, func(s *Staging) bool { return s.closed.Load() }), false
		return
	}
	if l.tidy {
		return
	}
	l.tidy = true
	u.fail(u.base.kv.Scan(l.space.key(tableLoose), nil, func(key, _ []byte) bool {
		if id := idAtEnd(key); u.claimPage(id) {
			u.put(l.space.key(tablePages, id[:]...), nil)
		}
		return true
	}))
}
