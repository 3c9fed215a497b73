package roles

import (
	"iter"
	"slices"

	"github.com/worldnode/worldnode/routes"
)

// CommitSummary is what the membership log needs to know of a commit to run the gate on it.
type CommitSummary struct {
	ID     ID
	Writer Member
	Heads  []ID
	Keys   iter.Seq2[string, string] // each write's map ("" if room-wide) and key
	Prefix bool                      // the keys are prefixes, under which the commit erases everything
}

// standing is one state of the room that a commit must pass the gate in.
type standing struct {
	policy Policy
	role   routes.Role
}

type standingKey struct {
	heads  string
	writer Member
	at     *node // the keeper whose past is the viewpoint; nil for today
}

func standingKeyOf(c CommitSummary, at *node) standingKey {
	heads := make([]byte, 0, 2*idSize)
	for _, h := range c.Heads {
		heads = append(heads, h[:]...)
	}
	return standingKey{string(heads), c.Writer, at}
}

const maxCachedStandings = 4096

// Judge returns nil if the commit is valid today, and otherwise why not.
//
// The gate must allow it at the heads that it names. It is then valid if no
// entry that it had not seen would have refused it, or if an entry keeps it
// that found it valid. No timestamp plays a part.
func (l *Log) Judge(c CommitSummary) error {
	if err := l.locate(c); err != nil {
		return err
	}
	return l.judge(c, nil)
}

// ValidAt reports whether the commit was valid for a node that held just these heads.
func (l *Log) ValidAt(c CommitSummary, heads []ID) bool {
	past, err := l.viewAt(heads)
	at := &node{past: past}
	return err == nil && l.locate(c) == nil && l.sawHeads(at, c) && l.judge(c, at) == nil
}

func (l *Log) sawHeads(n *node, c CommitSummary) bool {
	return !slices.ContainsFunc(c.Heads, func(h ID) bool { return !n.past.seen.has(l.byID[h].index) })
}

// viewpoint returns the past of at, or today if at is nil.
func (l *Log) viewpoint(at *node) view {
	if at == nil {
		return l.viewToday()
	}
	return at.past
}

func (l *Log) judge(c CommitSummary, at *node) error {
	refusal := l.gateThroughout(c, at)
	if refusal == nil {
		return nil
	}
	if l.vouchedFor(c, l.viewpoint(at)) {
		return nil
	}
	return refusal
}

// Vouches reports whether an entry that counts today keeps the commit, and found it valid.
// A new entry need not name such a commit: it can inherit it.
func (l *Log) Vouches(c CommitSummary) bool {
	return l.locate(c) == nil && l.vouchedFor(c, l.viewToday())
}

// vouchedFor is Vouches in any view. A keeper counts only if the commit was valid from where
// its signer stood, or a moderator could bring in writes that nobody was allowed to make.
func (l *Log) vouchedFor(c CommitSummary, v view) bool {
	return l.keptIn(v, c.Writer, c.ID, func(k *node) bool { return l.sawHeads(k, c) && l.gateThroughout(c, k) == nil })
}

// locate checks that the log has the commit's heads and its writer.
func (l *Log) locate(c CommitSummary) error {
	switch {
	case len(c.Heads) == 0 || len(c.Heads) > MaxHeads || !ascending(c.Heads):
		return Invalid.Errorf("a commit names 1 to %d heads, in order", MaxHeads)
	case slices.ContainsFunc(c.Heads, func(h ID) bool { return !l.has(h) }):
		return ErrUnknownHeads
	case l.people[c.Writer] == nil:
		return Forbidden.Errorf("%s is not a member of the room", c.Writer)
	}
	return nil
}

// AllowedAtItsHeads reports whether an honest node could have made the commit.
func (l *Log) AllowedAtItsHeads(c CommitSummary) bool {
	return l.locate(c) == nil && l.gateIn(c, l.standingsFor(c, nil)[:1]) == nil
}

// Keeps reports whether an entry that counts today has the commit on its keep-list, or has inherited it.
func (l *Log) Keeps(writer Member, commit ID) bool {
	return l.keptIn(l.viewToday(), writer, commit, func(*node) bool { return true })
}

// keptIn reports whether a keeper of the commit counts in a view. A keeper is an entry that lists it and is sound. Or else a keeper counted in
// its past, and it lists the commit too, or inherits. It then stays a keeper even if that earlier one turns void. A role change speaks only for its own member's commits.
func (l *Log) keptIn(v view, writer Member, commit ID, sound func(*node) bool) bool {
	var candidates, keepers []*node
	for n := range l.bearingOn(l.people[writer]) {
		if n.Inherits || len(n.Pages) > 0 {
			candidates = append(candidates, n)
		}
	}
	// An entry's past comes earlier in the log, so one pass settles them all.
	slices.SortFunc(candidates, func(a, b *node) int { return a.index - b.index })
	for _, n := range candidates {
		follows := slices.ContainsFunc(keepers, n.past.counts)
		if follows && n.Inherits || n.lists(commit) && (follows || sound(n)) {
			if v.counts(n) {
				return true
			}
			keepers = append(keepers, n)
		}
	}
	return false
}

// bearingOn yields the entries that can change what p may write.
func (l *Log) bearingOn(p *person) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, list := range [...][]*node{p.admits, p.roles, l.tables, l.authorityRole} {
			for _, n := range list {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// gateThroughout runs the gate on c in every standing from its heads up to the
// parents of at, or up to today.
func (l *Log) gateThroughout(c CommitSummary, at *node) error {
	return l.gateIn(c, l.standingsFor(c, at))
}

func (l *Log) gateIn(c CommitSummary, standings []standing) error {
	id := l.people[c.Writer].id
	for _, s := range standings {
		w := Writer{ID: id, Role: s.role, Simulator: true}
		for mapID, key := range c.Keys {
			var err error
			if c.Prefix {
				err = s.policy.GatePrefix(w, key)
			} else {
				_, err = s.policy.Gate(w, mapID, key, routes.Durable)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// standingsFor returns the distinct standings, the one at the commit's own heads first.
func (l *Log) standingsFor(c CommitSummary, at *node) []standing {
	key := standingKeyOf(c, at)
	all, ok := l.standings[key]
	if ok {
		return all
	}
	p := l.people[c.Writer]
	add := func(v view) {
		if s := (standing{v.policy(l), v.role(p)}); !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	end := l.viewpoint(at)
	named, _ := l.viewAt(c.Heads) // Judge has found them
	add(named)
	add(end)
	add(end.over(named.seen))
	for n := range l.bearingOn(p) {
		if end.counts(n) && !named.seen.has(n.index) {
			// Also just before it: two entries, each harmless, can refuse a write
			// together, and a later promotion must not bring that write back.
			add(end.over(named.seen.union(n.past.seen)))
			add(end.over(named.seen.union(n.seen)))
		}
	}
	if l.standings == nil || len(l.standings) >= maxCachedStandings {
		l.standings = map[standingKey][]standing{}
	}
	l.standings[key] = all
	return all
}
