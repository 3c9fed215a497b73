package state

import (
	"cmp"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Write sets or erases one durable key.
type Write struct {
	Key   string
	Value value.Value // nil erases
	// Version, if not 0, stands in for the clock: the caller has chosen it with
	// the realtime channel in view. It is still raised past every version held.
	Version Version
}

// Call is one caller's writes, which go into one commit.
type Call struct {
	Map       string // for the keys that are map-scoped
	Writes    []Write
	Simulator bool // the writer is the simulator, for authority rows
}

// draft is a commit that has not been signed yet.
type draft struct {
	mapID  string
	writes []Write
	size   int
	// Single writes with one grant may share the commit. It is void whole or not
	// at all, so sharing must not tie the fate of one write to another's.
	grant roles.Grant
	keys  map[string]bool
}

// Write runs the gate on a call by this member, and applies it.
func (u *Update) Write(call Call) error {
	if err := CheckBatch(call.Writes); err != nil {
		return err
	}
	if u.Members() != u.judged || len(u.Members().Heads) > roles.MaxHeads {
		if err := u.mergeHeads(); err != nil {
			return err
		}
		u.settle()
	}
	members := u.Members()
	me := members.Members[u.log.self.Member()]
	var grant roles.Grant
	mapID := ""
	for _, w := range call.Writes {
		scope := ScopeOf(members.Table, call.Map, w.Key)
		var err error
		grant, err = members.Gate(roles.Writer{ID: me.ID, Role: me.Role, Simulator: call.Simulator}, scope, w.Key, routes.Durable)
		if err != nil {
			return err
		}
		mapID = max(mapID, scope)
	}

	if err := u.fits(len(call.Writes), func(i int) (string, string, []byte) {
		w := call.Writes[i]
		return ScopeOf(members.Table, call.Map, w.Key), w.Key, w.Value
	}); err != nil {
		return err
	}

	size := sizeOf(call.Writes)
	first := call.Writes[0].Key
	if d := u.draft; d == nil || len(call.Writes) > 1 || d.mapID != mapID || d.grant != grant || d.keys[first] ||
		len(d.writes) == MaxBatchWrites || d.size+size > maxBatchSize {
		u.seal()
		u.draft = &draft{mapID: mapID, grant: grant, keys: map[string]bool{}}
	}
	d := u.draft
	d.writes, d.size, d.keys[first] = append(d.writes, call.Writes...), d.size+size, true
	if len(call.Writes) > 1 {
		u.seal()
	}
	return nil
}

// Newest returns the highest version that a key has had in the log, with this update's writes so far.
func (u *Update) Newest(mapID, key string) Version {
	u.seal()
	return u.slot(mapID, key).top()
}

// ScopeOf returns the map that key lies in for someone in the map mapID: that
// map, or "" if the key is room-wide.
func ScopeOf(table *routes.Table, mapID, key string) string {
	if table.Resolve(key).MapScoped {
		return mapID
	}
	return ""
}

// seal gives the draft its versions, signs it and applies it.
func (u *Update) seal() {
	d := u.draft
	if d == nil {
		return
	}
	u.draft = nil
	members := u.Members()
	body := commitBody{Room: members.Room, Heads: members.Heads, Map: d.mapID, Writes: make([]commitWrite, len(d.writes))}
	for i, w := range d.writes {
		inMap := ScopeOf(members.Table, d.mapID, w.Key) != ""
		body.Writes[i] = commitWrite{Key: w.Key, InMap: inMap, Version: cmp.Or(w.Version, clock(u.now)), Value: w.Value}
	}
	u.expectSlots(d.mapID, body.Writes)
	slots := make([]slot, len(d.writes))
	for i := range body.Writes {
		w := &body.Writes[i]
		slots[i] = u.slot(body.mapOf(*w), w.Key)
		w.Version = max(w.Version, slots[i].top()+1)
	}
	c := sealCommit(u.log.self, body)
	u.store(held{c, u.now.UnixMilli()}, slots)
	u.outcome.Written = append(u.outcome.Written, c.raw)
}

// mergeHeads signs entries that only join heads, until one record can name them all.
func (u *Update) mergeHeads() error {
	u.seal()
	for members := u.log.members; len(members.Heads()) > roles.MaxHeads; {
		// This member must be one in the merged past, so that always includes its own admission.
		parents := slices.Clone(members.Heads()[:roles.MaxHeads-1])
		if me, ok := u.Members().Members[u.log.self.Member()]; ok {
			parents = append(parents, me.Because.ID)
		}
		slices.SortFunc(parents, roles.ID.Compare)
		if _, err := u.sign(slices.Compact(parents), roles.Change{Kind: roles.Merge}, nil); err != nil {
			return err
		}
	}
	return nil
}
