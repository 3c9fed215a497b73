package cells

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func who(name string) *roles.Identity { return roles.NewIdentity(sha256.Sum256([]byte(name))) }

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	names = []string{"ana", "bo", "cy"}
)

// newLog returns a log of the one room of these tests. Ana owns it, and the others are mods.
func newLog(name string) *state.Log {
	owner := who(names[0])
	log := must(roles.NewLog(must(owner.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: routes.Default().Encode()}, nil))))
	add := func(c roles.Change) roles.ID {
		e := must(owner.SignEntry(log.Room(), log.Heads(), 0, c, nil))
		must(0, log.Add(e))
		return e.ID
	}
	for i, name := range names[1:] {
		ticket := roles.Ticket{Room: log.Room(), Secret: [16]byte{byte(i)}}
		invite := add(roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: routes.Mod})
		add(roles.Change{Kind: roles.Admit, Member: who(name).Member(), Invite: invite, Proof: ticket.Apply(who(name), "").Proof})
	}
	return must(state.MemoryStore(state.Retention{}).CreateLog(who(name), log))
}

// player is one run of a member's node, in the map "m", with a clock of its own.
type player struct {
	*state.Log
	name   string
	series Series
	now    time.Time
	size   int
	lost   []state.Overwrite
}

func newPlayer(name string, run uint64) *player {
	return &player{Log: newLog(name), name: name, series: SeriesOf(who(name).Member(), run), now: epoch, size: chunk.DefaultSize}
}

func (p *player) update(build func(*state.Update) error) (refusal error) {
	p.now = p.now.Add(time.Second)
	out := must(p.Update(p.now, func(u *state.Update) {
		refusal = build(u)
		NoteLosses(u)
	}))
	p.lost = append(p.lost, out.Overwritten...)
	return refusal
}

func (p *player) try(layer string, cells ...Cell) error {
	b, err := NewBatch(layer, cells)
	if err != nil {
		return err
	}
	return p.update(func(u *state.Update) error { return b.Apply(u, Author{Series: p.series, Map: "m", Now: p.now}) })
}

func (p *player) set(layer string, cells ...Cell) { must(0, p.try(layer, cells...)) }

func (p *player) write(writes ...state.Write) {
	must(0, p.update(func(u *state.Update) error {
		return u.Write(must(WithDrops(u, state.Call{Map: "m", Writes: writes}, p.series)))
	}))
}

func (p *player) resize(size int) {
	p.size = size
	p.write(state.Write{Key: chunk.ManifestKey, Value: must(chunk.Manifest{ChunkSize: size}.Value())})
}

// commits returns the current ones, which are what a newcomer downloads.
func (p *player) commits() (raws [][]byte) {
	snap := p.Snapshot()
	defer snap.Release()
	must(0, snap.Stream(state.Span{Scope: "m"}, nil, func(_ roles.ID, raw []byte) bool {
		raws = append(raws, append([]byte(nil), raw...))
		return true
	}))
	return raws
}

func (p *player) download() (bytes int) {
	for _, raw := range p.commits() {
		bytes += len(raw)
	}
	return bytes
}

func (p *player) accept(raws ...[]byte) {
	must(0, p.update(func(u *state.Update) error {
		for _, c := range must(state.VerifyCommits(raws)) {
			must(0, u.Accept(c, false))
		}
		return nil
	}))
}

func (p *player) pull(from *player) { p.accept(from.commits()...) }

func (p *player) edits(at chunk.Coord) Edits {
	snap := p.Snapshot()
	defer snap.Release()
	return must(Read(snap, "m", at, p.size))
}

// want checks the ID of the tile in a cell of a map that has no blobs. 0 is none.
func (p *player) want(t *testing.T, at [3]int, id uint32) {
	t.Helper()
	c, within, err := Locate(at, p.size)
	if got := idOf(TileAt(p.edits(must(c, err)).Over(nil), within, "")); got != id {
		t.Errorf("%s has the tile %d at %v, want %d", p.name, got, at, id)
	}
}

func idOf(t *chunk.Tile) uint32 {
	if t == nil {
		return 0
	}
	return t.ID
}

// block returns an edit that builds a solid tile, or with the ID 0 digs.
func block(x, y, z int, id uint32) Cell {
	c := Cell{At: [3]int{x, y, z}}
	if id != 0 {
		c.Tile = &chunk.Tile{ID: id, Solid: true}
	}
	return c
}
