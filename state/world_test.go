package state

import (
	"crypto/sha256"
	"log/slog"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func who(name string) *roles.Identity { return roles.NewIdentity(sha256.Sum256([]byte(name))) }

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// membership returns a room with an owner, and members named after their roles.
func membership(members ...string) *roles.Log {
	owner := who("owner")
	log := must(roles.NewLog(must(owner.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: routes.Default().Encode()}, nil))))
	add := func(c roles.Change) roles.ID {
		e := must(owner.SignEntry(log.Room(), log.Heads(), 0, c, nil))
		must(0, log.Add(e))
		return e.ID
	}
	for i, name := range members {
		role, err := routes.ParseRole(name)
		if err != nil {
			role = routes.Peer
		}
		ticket := roles.Ticket{Room: log.Room(), Secret: [16]byte{byte(i)}}
		invite := add(roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: role})
		add(roles.Change{Kind: roles.Admit, Member: who(name).Member(), Invite: invite, Proof: ticket.Apply(who(name), "").Proof})
	}
	return log
}

// replica is one member's log, with a clock of its own.
type replica struct {
	*Log
	t   testing.TB
	now time.Time

	overtime func() bool
}

func onDisk(dir string) *Store {
	return must(OpenStore(dir, StoreOptions{Self: who("owner"), Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return epoch }}))
}

// replicas returns the owner's log, and then one for each member.
func replicas(t testing.TB, members ...string) (all []*replica) {
	for _, name := range append([]string{"owner"}, members...) {
		all = append(all, &replica{Log: must(MemoryStore(Retention{}).CreateLog(who(name), membership(members...))), t: t, now: epoch})
	}
	return all
}

func (r *replica) update(build func(*Update) error) Outcome {
	r.t.Helper()
	r.now = r.now.Add(time.Second)
	return must(r.Update(r.now, func(u *Update) {
		r.t.Helper()
		u.SetOvertime(r.overtime)
		if err := build(u); err != nil {
			r.t.Fatal(err)
		}
	}))
}

func write(key string, v any) Write {
	if v == nil {
		return Write{Key: key}
	}
	return Write{Key: key, Value: must(value.From(v))}
}

// set makes one commit in the map "m", and returns it.
func (r *replica) set(writes ...Write) []byte {
	r.t.Helper()
	return r.update(func(u *Update) error { return u.Write(Call{Map: "m", Writes: writes}) }).Written[0]
}

func (r *replica) accept(raws ...[]byte) {
	r.t.Helper()
	r.update(func(u *Update) (err error) {
		for _, c := range must(VerifyCommits(raws)) {
			if err == nil {
				err = u.Accept(c, false)
			}
		}
		return err
	})
}

func (r *replica) change(c roles.Change) (e *roles.Entry) {
	r.t.Helper()
	r.update(func(u *Update) (err error) {
		e, err = u.Change(c)
		return err
	})
	return e
}

func (r *replica) learn(e *roles.Entry) Outcome {
	r.t.Helper()
	return r.update(func(u *Update) error { return u.AcceptEntry(e) })
}

func (r *replica) read(f func(*Snapshot)) {
	snap := r.Snapshot()
	defer snap.Release()
	f(snap)
}

func (r *replica) get(key string) (rec Record) {
	r.read(func(s *Snapshot) { rec, _, _ = s.Get(ScopeOf(s.Members.Table, "m", key), key) })
	return rec
}

func (r *replica) want(key, json string) {
	r.t.Helper()
	got := "(absent)"
	if v := r.get(key).Value; v != nil {
		got = v.String()
	}
	if got != json {
		r.t.Fatalf("%s is %s, want %s", key, got, json)
	}
}

func (r *replica) holds(raw []byte) (found bool) {
	r.read(func(s *Snapshot) { found = len(must(s.RawCommit(roles.Hash(raw)))) > 0 })
	return found
}
