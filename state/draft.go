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
	// MinVersion dates the write, and 0 leaves that to the update's time. The log gives the
	// write the first version from there on that beats every write that it holds for the key.
	MinVersion Version
}

// Call is one caller's writes, which go into one commit.
type Call struct {
	Map       string // for the keys that are map-scoped
	Writes    []Write
	Simulator bool // the writer is the simulator, for authority rows
	// Permit is set by a caller that has run CheckBatch and the gate itself.
	Permit Permit
}

// Permit is the gate's consent to a call. It holds for as long as the membership stays the same.
type Permit struct {
	Members *roles.State
	Grant   roles.Grant // by which the last write passed
	Scope   string      // the call's map, or "" if all of its keys are room-wide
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

// Write applies a call by this member. It runs the gate unless the call has a permit that still holds.
func (u *Update) Write(call Call) error {
	if u.Members() != u.judged || len(u.Members().Heads) > roles.MaxHeads {
		if err := u.mergeHeads(); err != nil {
			return err
		}
		u.settle()
	}
	members := u.Members()
	if call.Permit.Members != members {
		var err error
		if call.Permit, err = permit(members, u.log.self.Member(), call); err != nil {
			return err
		}
	}
	grant, mapID := call.Permit.Grant, call.Permit.Scope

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

func permit(members *roles.State, writer roles.Member, call Call) (p Permit, err error) {
	if err := CheckBatch(call.Writes); err != nil {
		return p, err
	}
	me := members.Members[writer]
	for _, w := range call.Writes {
		scope := ScopeOf(members.Table, call.Map, w.Key)
		if p.Grant, err = members.Gate(roles.Writer{ID: me.ID, Role: me.Role, Simulator: call.Simulator}, scope, w.Key, routes.Durable); err != nil {
			return p, err
		}
		p.Scope = max(p.Scope, scope)
	}
	return p, nil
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
		body.Writes[i] = commitWrite{Key: w.Key, InMap: inMap, Version: cmp.Or(w.MinVersion, clock(u.now)), Value: w.Value}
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
