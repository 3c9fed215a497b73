package logs

import (
	"cmp"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// commit is a signed commit, valid or not.
type commit struct {
	name     string
	id       roles.ID
	verified *state.Commit
	writer   *replica
	writes   []write
	forged   bool
	// past is what it had seen. sound is whether it is for this room, has
	// versions, and passes the gate at the heads that it names.
	past  set
	sound bool

	validAt map[set]bool // the model's answers so far, by the entries held
}

func (c *commit) String() string { return c.name }

type write struct {
	place
	version state.Version
	value   string // "" erases
	commit  *commit
}

func (a write) beats(b write) bool {
	return b.commit == nil || cmp.Or(
		cmp.Compare(a.version, b.version),
		slices.Compare(a.commit.writer.member[:], b.commit.writer.member[:]),
		slices.Compare(a.commit.id[:], b.commit.id[:]),
	) > 0
}

const year = 365 * 24 * time.Hour

func tooFarAhead(v state.Version, now time.Time) bool {
	return v > state.Version(now.Add(100*year).UnixMicro())
}

func (c *commit) tooFarAhead(now time.Time) bool {
	return slices.ContainsFunc(c.writes, func(r write) bool { return tooFarAhead(r.version, now) })
}

// bearsOn reports whether e can change what the member may write.
func (e *entry) bearsOn(member *replica) bool {
	return e.table != nil || e.Kind == roles.SetAuthorityRole ||
		e.aboutRoleOf(member) || e.subject == member && e.Kind == roles.Admit
}

// valid judges c for someone who holds the entries held, of which void are void.
func (m model) valid(c *commit, held, void set) bool {
	if !c.sound || c.past&^held != 0 {
		return false
	}
	return m.unopposed(c, held, void) || m.vouched(c, held&^void)
}

// vouched is the second clause: an entry that counts lists c and found it valid, or inherits it from one that did.
func (m model) vouched(c *commit, live set) bool {
	return slices.ContainsFunc(m.keepers(c, live), func(k *entry) bool {
		return k.keeps[c] && m.valid(c, k.past, k.voidThere) || k.Inherits && m.vouched(c, k.past&^k.voidThere)
	})
}

// unopposed is the first clause of validity.
func (m model) unopposed(c *commit, held, void set) bool {
	m = m.asOf(held)
	allowedAt := func(s set) bool { return m.standing(s&^void, c.writer).allowsAll(c) }
	for e := range m.each(held &^ void &^ c.past) {
		if e.bearsOn(c.writer) && (!allowedAt(c.past|e.past) || !allowedAt(c.past|e.past|e.bit)) {
			return false
		}
	}
	return allowedAt(c.past) && allowedAt(held)
}

func (m model) keepers(c *commit, live set) (found []*entry) {
	for e := range m.each(live) {
		if e.bearsOn(c.writer) && (e.keeps[c] || e.Inherits && len(m.keepers(c, e.past&^e.voidThere)) > 0) {
			found = append(found, e)
		}
	}
	return found
}

// verdict is what a node that holds some entries and commits should show.
type verdict struct {
	void           set
	valid, current map[*commit]bool
	winners        map[place]write
}

func (s *scene) judge(held set, commits []*commit, now time.Time) verdict {
	v := verdict{s.void(held), map[*commit]bool{}, map[*commit]bool{}, map[place]write{}}
	type copyOf struct {
		place
		writer *replica
	}
	newest := map[copyOf]write{}
	for _, c := range commits {
		if c.tooFarAhead(now) || !s.valid(c, held) {
			continue
		}
		v.valid[c] = true
		if len(s.model.keepers(c, held&^v.void)) > 0 {
			v.current[c] = true
		}
		for _, r := range c.writes {
			if own := (copyOf{r.place, c.writer}); r.beats(newest[own]) {
				newest[own] = r
			}
			if r.beats(v.winners[r.place]) {
				v.winners[r.place] = r
			}
		}
	}
	for _, r := range newest {
		v.current[r.commit] = true
	}
	return v
}
