package state

import (
	"bytes"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// A member can sign anything, so this target starts past the signature.
func FuzzSignedCommit(f *testing.F) {
	writer := replicas(f, "peer")[1]
	held := writer.set(write("state:a", 1), write("world:sky:b", []any{"x", 2.5}))
	f.Add(held)
	f.Add(writer.set(write("state:a", nil)))
	f.Add(writer.set(write("world:sky:b", map[string]any{"k": true})))
	members := membership("peer")
	f.Fuzz(func(t *testing.T, raw []byte) {
		c, err := parseCommit(raw)
		if err != nil {
			if roles.ReasonOf(err) == "" {
				t.Fatalf("%v has no reason", err)
			}
			return
		}
		r := &replica{Log: must(MemoryStore(Retention{}).CreateLog(who("owner"), members)), t: t, now: epoch}
		r.accept(held)
		out := must(r.Update(epoch, func(u *Update) { err = u.Accept(c, false) }))
		if err != nil && len(out.Changes) > 0 {
			t.Fatalf("a commit that was refused with %v changed keys", err)
		}
		for _, change := range slices.Concat(out.Changes...) {
			if err := roles.CheckKey(change.After.Key); err != nil {
				t.Fatal(err)
			}
		}
		r.read(func(s *Snapshot) {
			if stored := must(s.RawCommit(c.id)); stored != nil && !bytes.Equal(stored, raw) {
				t.Fatal("the commit reads back as other bytes")
			}
		})
	})
}

// Whatever frames a member sends, only sound keys and values are shown, and its leaving frees all that it held.
func FuzzFrames(f *testing.F) {
	members, self, peer := membership("a", "b").State(), who("a").Member(), who("b").Member()
	entry := FrameEntry{Key: "player:pos:" + peer.String(), Version: NextVersion(epoch, 0), Value: []byte{1}, ID: 2}
	kept := FrameEntry{Key: "world:bots:pos:1", Version: entry.Version, Value: []byte{0x82, 1, 2}, Kept: true}
	f.Add(uint8(0b1001), must(cbor.Marshal([]Frame{
		{Seq: 1, Entries: []FrameEntry{entry}}, {Seq: 2, Entries: []FrameEntry{kept}}, {Seq: 5, Entries: []FrameEntry{{Key: entry.Key}}}, {Seq: 4},
	})))
	f.Fuzz(func(t *testing.T, wholes uint8, raw []byte) {
		var frames []Frame
		if cbor.Unmarshal(raw, &frames) != nil {
			return
		}
		l := NewRealtime(self, members)
		l.Open("m")
		l.Announce(epoch, peer, map[string]uint64{"m": 1}, false)
		for i, frame := range frames {
			if wholes>>(i%8)&1 != 0 {
				l.ReceiveSnapshot(epoch, peer, "m", frame)
			} else {
				l.Receive(epoch, peer, "m", frame)
			}
			for _, e := range frame.Entries {
				l.ReceiveUpdate(epoch, peer, KeyUpdate{ID: frame.Seq, Version: e.Version + 1, Value: e.Value})
			}
		}
		l.Depart(epoch, peer)
		l.Tick(epoch.Add(lingering))
		for _, c := range l.TakeChanges() {
			if c.After.Value != nil && (roles.CheckKey(c.After.Key) != nil || value.Check(c.After.Value) != nil) {
				t.Fatalf("%q was shown as %x", c.After.Key, []byte(c.After.Value))
			}
		}
		if left := l.totals[peer]; left != (usage{}) || len(l.ids) > 0 {
			t.Fatalf("the member has left, and still counts for %+v and has the ids %v", left, l.ids)
		}
	})
}
