package remote

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/internal/wire"
)

// scene is the authorities, claims, entities and chunks that a view has been told of. They end with
// its connection, and a new view numbers its entities afresh.
type scene struct {
	entities    map[uint64]sceneEntity
	chunks      map[[3]int32]sceneChunk
	authorities map[string]sceneAuthority // by map
	claims      map[string]sceneClaim     // by name
}

func newScene() scene {
	return scene{map[uint64]sceneEntity{}, map[[3]int32]sceneChunk{}, map[string]sceneAuthority{}, map[string]sceneClaim{}}
}

type sceneAuthority struct {
	Map       string `json:"map"`
	Member    string `json:"member"`
	Simulator string `json:"simulator"`
	Term      uint64 `json:"term"`
}

type sceneClaim struct {
	Map    string `json:"map"`
	Name   string `json:"name"`
	Holder string `json:"holder"`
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
		s.entities[e.Entity] = e
		if n.Method == "entity.destroyed" {
			delete(s.entities, e.Entity)
		}
	case "chunk.loaded", "chunk.promoted", "chunk.demoted", "chunk.unloaded":
		_ = n.Decode(&c)
		s.chunks[c.Coord] = c
		if n.Method == "chunk.unloaded" {
			delete(s.chunks, c.Coord)
		}
	case "authority.changed":
		var o sceneAuthority
		_ = n.Decode(&o)
		s.authorities[o.Map] = o
		if o.Member == "" {
			delete(s.authorities, o.Map)
		}
	case "claim.changed":
		var held sceneClaim
		_ = n.Decode(&held)
		s.claims[held.Name] = held
		if held.Holder == "" {
			delete(s.claims, held.Name)
		}
	case "room.changing":
		clear(s.authorities)
		clear(s.claims)
	case "map.changing":
		maps.DeleteFunc(s.authorities, func(mapID string, _ sceneAuthority) bool { return mapID != "" })
		maps.DeleteFunc(s.claims, func(_ string, held sceneClaim) bool { return held.Map != "" })
	}
}

// teardown returns the notifications that end them all. A game that went on as simulator
// would write from the old mirror as soon as it had a connection again.
func (s *scene) teardown() (all []Notification) {
	for _, mapID := range slices.Sorted(maps.Keys(s.authorities)) {
		all = append(all, madeUp("authority.changed", sceneAuthority{Map: mapID, Term: s.authorities[mapID].Term}))
	}
	for _, name := range slices.Sorted(maps.Keys(s.claims)) {
		all = append(all, madeUp("claim.changed", sceneClaim{Map: s.claims[name].Map, Name: name}))
	}
	for _, id := range slices.Sorted(maps.Keys(s.entities)) {
		all = append(all, madeUp("entity.destroyed", fields{"entity": id, "key": s.entities[id].Key, "placed": false, "tier": "saved", "cause": "room"}))
	}
	for _, c := range s.chunks {
		all = append(all, madeUp("chunk.unloaded", c))
	}
	*s = newScene()
	return all
}

func madeUp(method string, params any) Notification {
	text, _ := wire.JSON.Marshal(params) // they came from the node
	it, _ := wire.JSON.Parse(text)
	return Notification{Method: method, params: it}
}
