package state

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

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
	f.Add(writer.set(add(gold, 5), add("state:silver", -5)))
	f.Add(writer.set(writer.lasting("state:a", 2, time.Hour)))
	f.Add(writer.erasePrefix("state:"))
	f.Add(writer.propose(1, write("state:a", 3), add(gold, 1)).raw)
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
		if err != nil {
			return
		}
		other := &replica{Log: must(MemoryStore(Retention{}).CreateLog(who("owner"), members)), t: t, now: epoch}
		other.update(func(u *Update) error { return u.Accept(c, false) })
		other.accept(held)
		r.finishChores()
		other.finishChores()
		if !maps.Equal(r.values(), other.values()) || r.digest() != other.digest() {
			t.Fatalf("in one order the commits give %v, and in the other %v", r.values(), other.values())
		}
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
	guest := who("guest").Member()
	f.Add(uint8(1), must(cbor.Marshal([]Frame{{Seq: 1, Entries: []FrameEntry{{Key: "player:pos:" + guest.String(), Version: entry.Version, Value: []byte{1}, Guest: guest[:]}}}})))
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

// Whatever conditions and commit a member sends the authority, deciding changes nothing, and a commit that passes can be stored.
func FuzzDecide(f *testing.F) {
	writer := replicas(f, "peer")[1]
	held := writer.set(write("state:a", 1), add(gold, 5))
	conditions := Conditions{Map: "m", Expect: []Expectation{{Key: "state:a", Tag: writer.get("state:a").Tag}}, Bounds: []Bound{{Key: gold, Amount: -5, Max: 9}}}
	f.Add(must(cbor.Marshal(conditions)), writer.propose(1, write("state:a", nil), add(gold, -5)).raw)
	members := membership("peer")
	f.Fuzz(func(t *testing.T, rawConditions, rawCommit []byte) {
		var conditions Conditions
		if cbor.Unmarshal(rawConditions, &conditions) != nil || conditions.Check() != nil {
			return
		}
		r := &replica{Log: must(MemoryStore(Retention{}).CreateLog(who("owner"), members)), t: t, now: epoch}
		r.accept(held)
		before := r.digest()
		c, refusal := parseCommit(rawCommit)
		if refusal != nil {
			c = nil
		}
		must(r.Update(r.now, func(u *Update) {
			u.Decisions().SupersedesRaw(rawCommit)
			_, refusal = u.Decisions().Decide(conditions, c)
		}))
		if r.digest() != before || refusal != nil && !errors.Is(refusal, ErrStale) && roles.ReasonOf(refusal) == "" {
			t.Fatalf("the answer is %v, and the digest has changed: %t", refusal, r.digest() != before)
		}
		if refusal == nil {
			if r.update(func(u *Update) error { return u.Accept(c, false) }); !r.holds(rawCommit) {
				t.Fatal("the commit has passed, and is not current once it is stored")
			}
		}
	})
}

// What is taken for a record of the index, or for a game's version, is written again as what reads the same.
func FuzzIndexRecords(f *testing.F) {
	wv := writerVersion{version: 7, writer: who("owner").Member(), commit: roles.ID{1}, since: 2, roomWide: true}
	total := tally{tallyID{base{wv.writer, 5, true}, 3, wv.writer}, wv, -4}
	f.Add((&slot{floor: 1, versions: []writerVersion{wv}, winning: winning{value: []byte{1}, expires: 9, seen: make([]byte, seenEntrySize)}, spilled: 1, inline: &total}).encode())
	f.Add(total.appendRest(nil))
	f.Add(currency{2, 300}.encode())
	f.Add([]byte(Tag(1 << 60).String()))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if s, err := decodeSlot(raw); err == nil {
			if again, err := decodeSlot(s.encode()); err != nil || !bytes.Equal(again.encode(), s.encode()) || !bytes.Equal(again.value, s.value) || !slices.Equal(again.versions, s.versions) {
				t.Errorf("%+v reads back as %+v, %v", s, again, err)
			}
		}
		var space keyspace
		at := place{"m", gold}
		if _, got, err := decodeTally(space.tallyKey(at, total.tallyID), raw); err == nil {
			if p, again, err := decodeTally(space.tallyKey(at, got.tallyID), got.appendRest(nil)); err != nil || p != at || !reflect.DeepEqual(again, got) {
				t.Errorf("%+v reads back as %+v at %v, %v", got, again, p, err)
			}
		}
		if c := decodeCurrency(raw); decodeCurrency(c.encode()) != c {
			t.Errorf("%+v reads back as %+v", c, decodeCurrency(c.encode()))
		}
		if tag, err := ParseTag(string(raw)); err == nil && tag.String() != string(raw) {
			t.Errorf("it is taken for the version %v", tag)
		}
	})
}
