package powercut

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// game is one connection, in the room that the writers share.
type game struct {
	*remote.Client
	ctx    context.Context
	room   string
	random *rand.Rand
}

// call is a request, and its effect on its writer's facts.
type call struct {
	kind   string
	send   func() error
	effect func(facts)
}

// writer makes one sort of call, and reads back what those have left.
type writer interface {
	next(g game, now facts) call
	read(g game) (facts, error)
}

// part is a writer with its longest pause between calls, which keeps the costly ones from crowding out the rest.
type part struct {
	name  string
	pause time.Duration
	writer
}

func newParts() []part {
	return []part{
		{"small keys", 0, keys{"state:small:", 200, 100}},
		{"middling keys", 0, keys{"state:middling:", 200, 4 << 10}},
		{"large keys", 0, keys{"state:large:", 20, 250 << 10}},
		{"cells", 0, cells{}},
		{"blobs", 60 * time.Millisecond, &blobs{}},
		{"saves", 300 * time.Millisecond, saves{}},
		{"rooms", 100 * time.Millisecond, rooms{}},
		{"compactions", time.Second, compactions{}},
	}
}

type params = map[string]any

func (g game) request(method string, p params, effect func(facts)) call {
	return call{method, func() error { return g.Call(g.ctx, method, p, nil) }, effect}
}

func (g game) bytes(most int) []byte {
	data := make([]byte, 8+g.random.IntN(most))
	_, _ = rand.NewChaCha8(blob.Hash(fmt.Append(nil, g.random.Uint64()))).Read(data) // it never fails
	return data
}

// any returns the name of one of the facts.
func (g game) any(now facts) string { return slices.Sorted(maps.Keys(now))[g.random.IntN(len(now))] }

func digest(data []byte) string {
	hash := blob.Hash(data)
	return fmt.Sprintf("%d bytes, %x", len(data), hash[:8])
}

// keys writes so many keys under a prefix, with values of up to a size, and a few counters beside them.
type keys struct {
	prefix      string
	count, size int
}

func (k keys) next(g game, _ facts) call {
	first := g.random.IntN(k.count)
	key := func(i int) string { return fmt.Sprint(k.prefix, "value:", (first+i)%k.count) }
	counter, amount := fmt.Sprint(k.prefix, "counter:", first%4), 1+g.random.Int64N(100)
	add := func(f facts) {
		was, _ := strconv.ParseInt(f[counter], 10, 64) // or 0
		f[counter] = fmt.Sprint(was + amount)
	}
	switch roll := g.random.IntN(100); {
	case roll < 40:
		data := g.bytes(k.size)
		sum, name := digest(data), key(0)
		return call{"set", func() error { return g.SetDurable(g.ctx, name, data) }, func(f facts) { f[name] = sum }}
	case roll < 50:
		return g.request("erase", params{"key": key(0)}, func(f facts) { delete(f, key(0)) })
	case roll < 52:
		return g.request("erase_prefix", params{"prefix": key(0)}, func(f facts) {
			maps.DeleteFunc(f, func(name, _ string) bool { return strings.HasPrefix(name, key(0)) })
		})
	case roll < 70:
		return g.request("add", params{"key": counter, "amount": amount}, add)
	}

	writes, sums := []remote.Write{{Key: counter, Add: &remote.Add{Amount: amount}}, {Key: key(0), Erase: true}}, facts{}
	for i := range 1 + g.random.IntN(min(k.count-1, 800<<10/k.size)) {
		data := g.bytes(k.size)
		writes, sums[key(1+i)] = append(writes, remote.Write{Key: key(1 + i), Value: data}), digest(data)
	}
	effect := func(f facts) {
		add(f)
		delete(f, key(0))
		maps.Copy(f, sums)
	}
	if g.random.IntN(2) == 0 {
		return call{"batch", func() error { return g.BatchIf(g.ctx, nil, writes...) }, effect}
	}
	return call{"conditional batch", func() error {
		was, _, err := g.Get(g.ctx, key(1))
		if err != nil {
			return err
		}
		return g.BatchIf(g.ctx, []remote.Expect{{Key: key(1), Version: was.Version}}, writes...)
	}, effect}
}

func (k keys) read(g game) (facts, error) {
	shown := facts{}
	for after := ""; ; {
		entries, next, err := g.List(g.ctx, k.prefix, after, 0)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			var data []byte
			if shown[e.Key] = e.Value.String(); e.Value.Decode(&data) == nil {
				shown[e.Key] = digest(data)
			}
		}
		if after = next; next == "" {
			return shown, nil
		}
	}
}

// cells builds and digs in a square that spans several chunks.
type cells struct{}

const cellsWide = 48

func cellAt(i int) [3]int { return [3]int{i%cellsWide - cellsWide/2, 0, i/cellsWide - cellsWide/2} }

func (cells) next(g game, _ facts) call {
	var edits []remote.Cell
	for _, i := range g.random.Perm(cellsWide * cellsWide)[:1+g.random.IntN(20)] {
		edit := remote.Cell{At: cellAt(i)}
		if id := g.random.Uint32N(8); id > 0 {
			edit.Tile = &chunk.Tile{ID: id}
		}
		edits = append(edits, edit)
	}
	return call{"cells.set", func() error { return g.SetCells(g.ctx, "", edits...) }, func(f facts) {
		for _, e := range edits {
			if delete(f, fmt.Sprint(e.At)); e.Tile != nil {
				f[fmt.Sprint(e.At)] = fmt.Sprint(e.Tile.ID)
			}
		}
	}}
}

func (cells) read(g game) (facts, error) {
	all := make([][3]int, cellsWide*cellsWide)
	for i := range all {
		all[i] = cellAt(i)
	}
	tiles, err := g.GetCells(g.ctx, "", all...)
	shown := facts{}
	for i, tile := range tiles {
		if tile != nil {
			shown[fmt.Sprint(all[i])] = fmt.Sprint(tile.ID)
		}
	}
	return shown, err
}

// blobs stores blobs, and has one key link to one of them.
type blobs struct{ sent []blob.ID }

const linkKey = "state:link"

func (b *blobs) next(g game, now facts) call {
	if n := len(b.sent); n > 0 && now[b.sent[n-1].String()] != "" && g.random.IntN(2) == 0 {
		id := b.sent[n-1]
		return call{"set", func() error { return g.SetDurable(g.ctx, linkKey, id.Link()) }, func(f facts) { f[linkKey] = id.String() }}
	}
	data := g.bytes(512 << 10)
	id, sum := blob.Hash(data), digest(data)
	b.sent = append(b.sent, id)
	return call{"blob", func() error {
		_, err := g.PutBlob(g.ctx, g.room, bytes.NewReader(data))
		return err
	}, func(f facts) { f[id.String()] = sum }}
}

func (b *blobs) read(g game) (facts, error) {
	shown := facts{}
	for _, id := range b.sent {
		data, err := heldBlob(g, id.String())
		if err != nil {
			return nil, err
		}
		if data != nil {
			shown[id.String()] = digest(data)
		}
	}
	e, found, err := g.Get(g.ctx, linkKey)
	if found {
		var link value.Link
		err = e.Value.Decode(&link)
		shown[linkKey] = link.String()
	}
	return shown, err
}

// heldBlob returns nil if the node lacks it.
func heldBlob(g game, cid string) ([]byte, error) {
	var status struct {
		Held bool `json:"held"`
	}
	if err := g.Call(g.ctx, "blob.status", params{"cid": cid}, &status); err != nil || !status.Held {
		return nil, err
	}
	body, _, err := g.OpenBlob(g.ctx, g.room, cid)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// saves makes, replaces and deletes saves.
type saves struct{}

func (saves) next(g game, now facts) call {
	name := fmt.Sprint("save", g.random.IntN(3))
	if now[name] != "" && g.random.IntN(2) == 0 {
		return g.request("save.delete", params{"name": name}, func(f facts) { delete(f, name) })
	}
	return g.request("save.create", params{"name": name}, func(f facts) { f[name] = "whole" })
}

func (saves) read(g game) (facts, error) {
	var list struct {
		Saves []struct {
			Name string `json:"name"`
			Path string `json:"path"`
		} `json:"saves"`
	}
	err := g.Call(g.ctx, "save.list", nil, &list)
	shown := facts{}
	for _, s := range list.Saves {
		shown[s.Name] = "whole"
		if _, err := node.ExportSave(g.ctx, s.Path, io.Discard, node.ExportOptions{}); err != nil {
			shown[s.Name] = err.Error()
		}
	}
	return shown, err
}

// rooms creates other rooms, leaves them, and then erases them.
type rooms struct{}

const sideRoom = "Side "

func (rooms) next(g game, now facts) call {
	if len(now) < 3 {
		name := fmt.Sprint(sideRoom, g.random.Uint64())
		return g.request("room.create", params{"name": name}, func(f facts) { f[name] = "owner" })
	}
	name := g.any(now)
	if now[name] == "left" {
		return call{"erase of a room", func() error { return eraseLeftRoom(g, name) }, func(f facts) { delete(f, name) }}
	}
	return g.request("room.leave", params{"room": name}, func(f facts) { f[name] = "left" })
}

// eraseLeftRoom looks up the room's id, since one that has been left does not go by its name.
func eraseLeftRoom(g game, name string) error {
	list, err := listRooms(g.ctx, g.Client)
	if i := slices.IndexFunc(list, func(r listedRoom) bool { return r.Name == name }); i >= 0 {
		return g.Call(g.ctx, "room.leave", params{"room": list[i].Room, "erase": true}, nil)
	}
	return cmp.Or(err, ErrLost)
}

type listedRoom struct {
	Room string `json:"room"`
	Name string `json:"name"`
	Role string `json:"role"`
	Left bool   `json:"left"`
}

func listRooms(ctx context.Context, c *remote.Client) ([]listedRoom, error) {
	var list struct {
		Rooms []listedRoom `json:"rooms"`
	}
	err := c.Call(ctx, "room.list", params{"left": true}, &list)
	return list.Rooms, err
}

func (rooms) read(g game) (facts, error) {
	list, err := listRooms(g.ctx, g.Client)
	shown := facts{}
	for _, r := range list {
		switch {
		case !strings.HasPrefix(r.Name, sideRoom):
		case r.Left:
			shown[r.Name] = "left"
		default:
			shown[r.Name] = r.Role
		}
	}
	return shown, err
}

// compactions has the room restated in a checkpoint, which must change nobody's facts.
type compactions struct{}

func (compactions) next(g game, _ facts) call { return g.request("room.compact", nil, func(facts) {}) }
func (compactions) read(game) (facts, error)  { return facts{}, nil }
