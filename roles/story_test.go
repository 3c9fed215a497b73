package roles

import (
	"crypto/sha256"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/routes"
)

// story builds a membership log in which entries have labels and name their parents.
type story struct {
	t       testing.TB
	log     *Log
	entries map[string]*Entry
	tickets map[string]Ticket
}

func who(name string) *Identity { return NewIdentity(sha256.Sum256([]byte(name))) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newStory starts a room, and admits each member by an invite labelled "for <name>".
// The last entry is labelled "start".
func newStory(t testing.TB, members map[string]routes.Role) *story {
	first := must(who("owner").SignEntry(ID{}, nil, 0, Change{Kind: Create, Text: "Room", Table: routes.Default().Encode()}, nil))
	s := &story{t, must(NewLog(first)), map[string]*Entry{"start": first}, map[string]Ticket{}}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		s.add("for "+name, "owner", s.invite("for "+name, members[name]), "start")
		s.add("start", "owner", s.admit(name, "for "+name), "for "+name)
	}
	return s
}

func (s *story) ids(labels []string) (ids []ID) {
	for _, label := range labels {
		ids = append(ids, s.entries[label].ID)
	}
	slices.SortFunc(ids, ID.Compare)
	return ids
}

func (s *story) try(label, by string, c Change, keep []ID, parents ...string) error {
	e, err := who(by).SignEntry(s.log.Room(), s.ids(parents), 0, c, keep)
	if err == nil {
		err = s.log.Add(e)
	}
	if err == nil {
		s.entries[label] = e
	}
	return err
}

func (s *story) add(label, by string, c Change, parents ...string) {
	s.t.Helper()
	s.addKeeping(label, by, c, nil, parents...)
}

func (s *story) addKeeping(label, by string, c Change, keep []ID, parents ...string) {
	s.t.Helper()
	if err := s.try(label, by, c, keep, parents...); err != nil {
		s.t.Fatalf("%s: %v", label, err)
	}
}

// refuse also checks that the log stayed as it was.
func (s *story) refuse(reason Reason, by string, c Change, parents ...string) {
	s.t.Helper()
	before := s.log.State()
	if err := s.try("refused", by, c, nil, parents...); !errors.Is(err, reason) || s.log.State() != before {
		s.t.Errorf("%s by %s: got %v, want %s and no change", c.Kind, by, err, reason)
	}
}

func (s *story) invite(label string, role routes.Role) Change {
	secret := sha256.Sum256([]byte(label))
	s.tickets[label] = Ticket{Room: s.log.Room(), Secret: [16]byte(secret[:16])}
	return Change{Kind: Invite, Key: s.tickets[label].Key(), Role: role}
}

func (s *story) admit(name, invite string) Change {
	return Change{Kind: Admit, Member: who(name).Member(), Invite: s.entries[invite].ID, Proof: s.tickets[invite].Apply(who(name), "").Proof}
}

func setRole(name string, role routes.Role) Change {
	return Change{Kind: SetRole, Member: who(name).Member(), Role: role}
}

func (s *story) apply(admitter, joiner, invite string, now time.Time) error {
	_, err := s.log.State().Admission(who(admitter).Member(), who(joiner).Member(), s.tickets[invite].Apply(who(joiner), ""), now)
	return err
}

// claim is a commit by a member that writes one room-wide key.
func (s *story) commit(by, key string, heads ...string) CommitSummary {
	return CommitSummary{ID: Hash([]byte(by + key + heads[0])), Writer: who(by).Member(), Heads: s.ids(heads), Keys: func(yield func(string, string) bool) { yield("", key) }}
}

// inEveryOrder runs check on the log, and on copies that got the entries in other orders.
func (s *story) inEveryOrder(check func(*Log)) {
	s.t.Helper()
	check(s.log)
	state := s.log.State()
	for seed := range uint64(8) {
		var waiting []*Entry
		for i := range state.Len() {
			e, _ := state.Entry(i)
			waiting = append(waiting, e)
		}
		log := must(NewLog(waiting[0]))
		for random := rand.New(rand.NewPCG(seed, 0)); len(waiting) > 0; {
			i := random.IntN(len(waiting))
			if err := log.Add(waiting[i]); err == nil || waiting[i].Kind == Create {
				waiting = slices.Delete(waiting, i, i+1)
			} else if !errors.Is(err, ErrUnknownHeads) {
				s.t.Fatalf("in order %d: %v", seed, err)
			}
		}
		check(log)
	}
}

func (s *story) wantRole(name string, want routes.Role) {
	s.t.Helper()
	s.inEveryOrder(func(l *Log) {
		s.t.Helper()
		if got := l.State().Role(who(name).Member()); got != want {
			s.t.Fatalf("%s is %v, want %v", name, got, want)
		}
	})
}

func (s *story) wantValid(c CommitSummary, want bool) {
	s.t.Helper()
	s.inEveryOrder(func(l *Log) {
		s.t.Helper()
		if err := l.Judge(c); (err == nil) != want {
			s.t.Fatalf("judged %v, want valid = %v", err, want)
		}
	})
}
