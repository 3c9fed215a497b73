package remote

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/internal/wire"
)

// scene is the entities and chunks that a view has been told of. They end with
// its connection, and a new view numbers its entities afresh.
type scene struct {
	entities map[uint64]sceneEntity
	chunks   map[[3]int32]sceneChunk
}

type sceneEntity struct {
	Entity uint64 `json:"entity"`
	Key    string `json:"key"`
}

type sceneChunk struct {
	Coord [3]int32 `json:"coord"`
	Tier  string   `json:"tier"`
	CID   string   `json:"cid,omitzero"`
}

func (s *scene) note(n Notification) {
	var e sceneEntity
	var c sceneChunk
	switch n.Method {
	case "entity.registered", "entity.destroyed":
		_ = n.Decode(&e) // at worst, its end is told with no key
		if s.entities[e.Entity] = e; n.Method == "entity.destroyed" {
			delete(s.entities, e.Entity)
		}
	case "chunk.loaded", "chunk.promoted", "chunk.demoted", "chunk.unloaded":
		_ = n.Decode(&c)
		if s.chunks[c.Coord] = c; n.Method == "chunk.unloaded" {
			delete(s.chunks, c.Coord)
		}
	}
}

// teardown returns what the node would have sent, had the view left its room.
func (s *scene) teardown() (all []Notification) {
	for _, id := range slices.Sorted(maps.Keys(s.entities)) {
		all = append(all, madeUp("entity.destroyed", fields{"entity": id, "key": s.entities[id].Key, "placed": false, "tier": "saved", "cause": "room"}))
	}
	for _, c := range s.chunks {
		all = append(all, madeUp("chunk.unloaded", c))
	}
	clear(s.entities)
	clear(s.chunks)
	return all
}

func madeUp(method string, params any) Notification {
	text, _ := wire.JSON.Marshal(params) // they came from the node
	it, _ := wire.JSON.Parse(text)
	return Notification{Method: method, params: it}
}
