package logs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// commitBody is the wire format of a commit, as a modified node would copy it. Rogues sign format 1, whose writes are commitWrite.
type commitBody[W any] struct {
	_      struct{} `cbor:",toarray"`
	Format uint8
	Room   roles.ID
	Writer roles.Member
	Heads  []roles.ID
	Map    string
	Writes []W
}

type commitWrite struct {
	_       struct{} `cbor:",toarray"`
	Key     string
	InMap   bool
	Version state.Version
	Value   []byte
}

// readWrite reads the fields that a write starts with in every format.
func readWrite(fields []cbor.RawMessage) (r commitWrite) {
	for i, field := range []any{&r.Key, &r.InMap, &r.Version, &r.Value} {
		sim.Must(0, cbor.Unmarshal(fields[i], field))
	}
	return r
}

// noteCommit tells the model and the trace of a commit that has been signed.
func (s *scene) noteCommit(raw []byte, forged bool) *commit {
	id := roles.Hash(raw)
	if c := s.commitOf[id]; c != nil {
		return c
	}
	var body commitBody[[]cbor.RawMessage]
	sim.Must(0, roles.Unseal(raw, &body))
	c := &commit{
		name: fmt.Sprint("c", len(s.commits)), id: id, verified: sim.Must(state.VerifyCommits([][]byte{raw}))[0],
		writer: s.replicaOf(body.Writer), forged: forged, past: s.model.upTo(body.Heads), sound: body.Room == s.room, validAt: map[set]bool{},
	}
	for _, fields := range body.Writes {
		r := readWrite(fields)
		p := place{when(r.InMap, body.Map, ""), r.Key}
		if !slices.Contains(s.places, p) {
			s.places = append(s.places, p)
		}
		c.writes = append(c.writes, write{p, r.Version, string(r.Value), c})
		c.sound = c.sound && r.Version > 0
	}
	c.sound = c.sound && s.model.asOf(c.past).standing(c.past&^s.void(c.past), c.writer).allowsAll(c)
	s.commits, s.commitOf[id] = append(s.commits, c), c
	s.Logf("%s %s %s at %v: %v%s", c.writer, when(forged, "forges", "writes"), c, s.named(body.Heads), c.writes, when(c.sound, "", " (unsound)"))
	return c
}

// noteEntry tells the model and the trace of an entry that has been signed.
func (s *scene) noteEntry(signed *roles.Entry, forged, badProof bool) *entry {
	if e := s.entries[signed.ID]; e != nil {
		return e
	}
	e := s.describe(signed)
	e.forged, e.badProof = forged, badProof
	s.model.add(e)
	s.entries[e.ID] = e

	text := fmt.Sprintf("%s %s %s at %v: %s", e.signer, when(forged, "forges", "signs"), e, s.named(e.Parents), e.Kind)
	if e.subject != nil {
		text += fmt.Sprint(" ", e.subject)
	}
	switch {
	case e.successor != nil:
		text += fmt.Sprint(" with ", e.successor)
	case e.invite != nil:
		text += fmt.Sprint(" (invite ", e.invite, ")")
	case e.table != nil:
		text += fmt.Sprint(" {", e.table, "}")
	case e.Kind == roles.Invite || e.Kind == roles.SetRole || e.Kind == roles.SetAuthorityRole:
		text += fmt.Sprint(" ", e.Role)
	}
	if len(e.keeps) > 0 {
		text += fmt.Sprint(", keeping ", s.inOrder(e.keeps))
	}
	text += when(e.SparesInvites, ", sparing invites", "")
	text += when(e.Inherits, ", inheriting", "")
	s.Logf("%s%s", text, when(e.bit == 0, " (not allowed)", ""))
	return e
}

func (s *scene) describe(signed *roles.Entry) *entry {
	e := &entry{
		Entry: signed, name: fmt.Sprint("e", len(s.entries)), signer: s.replicaOf(signed.Signer), subject: s.replicaOf(signed.Member),
		successor: s.replicaOf(signed.With), invite: s.entries[signed.Invite], table: s.tables[string(signed.Table)], keeps: map[*commit]bool{},
	}
	for _, page := range signed.Pages {
		var ids []byte
		sim.Must(0, cbor.Unmarshal(page, &ids))
		for id := range slices.Chunk(ids, len(roles.ID{})) {
			e.keeps[s.commitOf[roles.ID(id)]] = true
		}
	}
	return e
}

func (s *scene) replicaOf(m roles.Member) *replica {
	for _, n := range s.replicas {
		if n.member == m {
			return n
		}
	}
	return nil
}

func (s *scene) named(ids []roles.ID) (entries []*entry) {
	for _, id := range ids {
		entries = append(entries, s.entries[id])
	}
	return entries
}

// inOrder lists a set of commits in the order in which they were signed.
func (s *scene) inOrder(some map[*commit]bool) (list []*commit) {
	for _, c := range s.commits {
		if some[c] {
			list = append(list, c)
		}
	}
	return list
}

// String shortens a member's id in the key to its last letters.
func (p place) String() string {
	parts := strings.Split(p.key, ":")
	parts[1] = parts[1][max(0, len(parts[1])-4):]
	return p.mapID + "/" + strings.Join(parts, ":")
}

func (r write) String() string {
	shown := "erased"
	if r.value != "" {
		shown = value.Value(r.value).String()
	}
	return fmt.Sprintf("%s=%s@%d", r.place, shown, r.version)
}

// is reports whether a node's record shows this write, or no write if it is the zero one.
func (r write) is(rec state.Record) bool {
	return r.version == rec.Version && r.value == string(rec.Value) && (r.commit == nil || r.commit.writer.member == rec.Writer)
}
