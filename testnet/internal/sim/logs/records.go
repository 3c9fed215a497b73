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

// commitBody is the wire format of a commit, as a modified node would copy it.
type commitBody struct {
	_      struct{} `cbor:",toarray"`
	Format uint8
	Room   roles.ID
	Writer roles.Member
	Heads  []roles.ID
	Map    string
	Writes []commitWrite
}

type commitWrite struct {
	_       struct{} `cbor:",toarray"`
	Key     string
	InMap   bool
	Version state.Version
	Value   []byte
}

// noteCommit tells the model and the trace of a commit that has been signed.
func (w *world) noteCommit(raw []byte, forged bool) *commit {
	id := roles.Hash(raw)
	if c := w.commitOf[id]; c != nil {
		return c
	}
	var body commitBody
	sim.Must(0, roles.Unseal(raw, &body))
	c := &commit{
		name: fmt.Sprint("c", len(w.commits)), id: id, verified: sim.Must(state.VerifyCommits([][]byte{raw}))[0],
		writer: w.replicaOf(body.Writer), forged: forged, past: w.model.upTo(body.Heads), sound: body.Room == w.room,
	}
	for _, r := range body.Writes {
		c.writes = append(c.writes, write{place{when(r.InMap, body.Map, ""), r.Key}, r.Version, string(r.Value), c})
		c.sound = c.sound && r.Version > 0
	}
	c.sound = c.sound && w.model.standing(c.past&^w.model.void(c.past), c.writer).allowsAll(c)
	w.commits, w.commitOf[id] = append(w.commits, c), c
	w.Logf("%s %s %s at %v: %v%s", c.writer, when(forged, "forges", "writes"), c, w.named(body.Heads), c.writes, when(c.sound, "", " (unsound)"))
	return c
}

// noteEntry tells the model and the trace of an entry that has been signed.
func (w *world) noteEntry(signed *roles.Entry, forged, badProof bool) *entry {
	if e := w.entries[signed.ID]; e != nil {
		return e
	}
	e := w.describe(signed)
	e.forged, e.badProof = forged, badProof
	w.model.add(e)
	w.entries[e.ID] = e

	text := fmt.Sprintf("%s %s %s at %v: %s", e.signer, when(forged, "forges", "signs"), e, w.named(e.Parents), e.Kind)
	if e.subject != nil {
		text += fmt.Sprint(" ", e.subject)
	}
	switch {
	case e.invite != nil:
		text += fmt.Sprint(" (invite ", e.invite, ")")
	case e.table != nil:
		text += fmt.Sprint(" {", e.table, "}")
	case e.Kind == roles.Invite || e.Kind == roles.SetRole || e.Kind == roles.SetAuthorityRole:
		text += fmt.Sprint(" ", e.Role)
	}
	if len(e.keeps) > 0 {
		text += fmt.Sprint(", keeping ", w.inOrder(e.keeps))
	}
	w.Logf("%s%s", text, when(e.bit == 0, " (not allowed)", ""))
	return e
}

func (w *world) describe(signed *roles.Entry) *entry {
	e := &entry{
		Entry: signed, name: fmt.Sprint("e", len(w.entries)), signer: w.replicaOf(signed.Signer), subject: w.replicaOf(signed.Member),
		invite: w.entries[signed.Invite], table: w.tables[string(signed.Table)], keeps: map[*commit]bool{},
	}
	for _, page := range signed.Pages {
		var ids []byte
		sim.Must(0, cbor.Unmarshal(page, &ids))
		for id := range slices.Chunk(ids, len(roles.ID{})) {
			e.keeps[w.commitOf[roles.ID(id)]] = true
		}
	}
	return e
}

func (w *world) replicaOf(m roles.Member) *replica {
	for _, n := range w.replicas {
		if n.member == m {
			return n
		}
	}
	return nil
}

func (w *world) named(ids []roles.ID) (entries []*entry) {
	for _, id := range ids {
		entries = append(entries, w.entries[id])
	}
	return entries
}

// inOrder lists a set of commits in the order in which they were signed.
func (w *world) inOrder(some map[*commit]bool) (list []*commit) {
	for _, c := range w.commits {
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
