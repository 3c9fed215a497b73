package state

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Write sets or erases one durable key, or adds to it.
type Write struct {
	Key     string
	Value   value.Value // nil erases
	Expires int64       // as in Record
	Add     *int64      // if set, the amount to add, and there is no Value
	// MinVersion dates the write, and 0 leaves that to the update's time. The log gives the
	// write the first version from there on that beats every write that it holds for the key.
	MinVersion Version
}

func (w Write) erases() bool { return w.Value == nil && w.Add == nil }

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

	grant roles.Grant // by which the last write passed
	scope string      // the call's map, or "" if all of its keys are room-wide
}

// Extend runs the gate on one more write of the call.
func (p *Permit) Extend(writer roles.Writer, scope, key string, channel routes.Channel) (err error) {
	p.scope = max(p.scope, scope)
	p.grant, err = p.Members.Gate(writer, scope, key, channel)
	return err
}

// draft is a commit that has not been signed yet.
type draft struct {
	signer *roles.Identity
	mapID  string
	writes []draftWrite
	size   int
	// Single writes with one grant may share the commit. It is void whole or not
	// at all, so sharing must not tie the fate of one write to another's. Erases share only with
	// erases: a tombstone stays for ever, and would keep the values beside it long after they had been erased too.
	grant roles.Grant
	keys  map[string]int // the positions of those writes
	stamp seen           // what ends the vector of its first write, if it is a proposal
	slots []slot         // those of its writes, once it is signed
}

// blankDrafts have only the capacity of earlier ones. Their lists would otherwise be a seventh of all that a busy writer allocates.
var blankDrafts = sync.Pool{New: func() any { return new(draft) }}

// release ends the use of d.
func (d *draft) release() {
	clear(d.writes)
	clear(d.slots)
	*d = draft{writes: d.writes[:0], slots: d.slots[:0]}
	blankDrafts.Put(d)
}

type draftWrite struct {
	Write
	add ownAdd // if it is one
}

// Write applies a call by this member. It runs the gate unless the call has a permit that still holds.
func (u *Update) Write(call Call) error {
	_, err := u.Add(call)
	return err
}

// Add is Write, and returns the value that the call leaves in the counter that it starts with.
func (u *Update) Add(call Call) (sum int64, err error) {
	if err := u.drafter().admit(&call); err != nil {
		return 0, err
	}
	d, first := u.draft, call.Writes[0]
	shares := d != nil && d.signer == u.signer() && len(call.Writes) == 1 && d.mapID == call.Permit.scope && d.grant == call.Permit.grant && d.writes[0].erases() == first.erases()
	if shares {
		at, again := d.keys[first.Key]
		if again && d.writes[at].absorb(first) {
			return d.writes[at].add.sum, nil
		}
		shares = !again && len(d.writes) < MaxBatchWrites && d.size+first.size() <= maxBatchSize
	}
	if !shares {
		u.seal()
		if d, err = u.drafter().newDraft(call, u.log.run); err != nil {
			return 0, err
		}
		u.draft, sum = d, d.writes[0].add.sum
		if len(call.Writes) > 1 {
			u.seal()
		}
		return sum, nil
	}
	if err := u.drafter().extend(d, first, u.log.run); err != nil {
		return 0, err
	}
	return d.writes[len(d.writes)-1].add.sum, nil
}

// drafter checks this member's calls, and makes commits of them.
type drafter struct{ *Update }

func (u *Update) drafter() drafter { return drafter{u} }

// admit returns why this member cannot make a call now, or else leaves it with a permit that holds.
func (dr drafter) admit(call *Call) error {
	if dr.Members() != dr.judged || len(dr.Members().Heads) > roles.MaxHeads {
		if err := dr.mergeHeads(); err != nil {
			return err
		}
		dr.settle()
	}
	members := dr.Members()
	if call.Permit.Members != members {
		if err := CheckBatch(call.Writes); err != nil {
			return err
		}
		call.Permit = Permit{Members: members}
		me := members.Members[dr.Writer()]
		for _, w := range call.Writes {
			writer := roles.Writer{ID: me.ID, Role: me.Role, Simulator: call.Simulator}
			if err := call.Permit.Extend(writer, ScopeOf(members.Table, call.Map, w.Key), w.Key, routes.Durable); err != nil {
				return err
			}
		}
	}
	placeOf := func(i int) place {
		return place{ScopeOf(members.Table, call.Map, call.Writes[i].Key), call.Writes[i].Key}
	}
	if err := dr.quotas().checkOwn(call.Writes, placeOf); err != nil {
		return err
	}
	return dr.fits(len(call.Writes), func(i int) (string, string, []byte) {
		w := call.Writes[i]
		if w.Add != nil {
			w.Value = integer(*w.Add)
		}
		return ScopeOf(members.Table, call.Map, w.Key), w.Key, w.Value
	})
}

func (dr drafter) newDraft(call Call, run uint64) (*draft, error) {
	d, _ := blankDrafts.Get().(*draft)
	d.signer, d.mapID, d.grant, d.writes = dr.signer(), call.Permit.scope, call.Permit.grant, slices.Grow(d.writes, len(call.Writes))
	if len(call.Writes) == 1 {
		d.keys = map[string]int{}
	} else {
		run += runOffset(d.mapID, call.Writes)
	}
	for _, w := range call.Writes {
		if err := dr.extend(d, w, run); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// extend puts a write in a draft that has none to its key.
func (dr drafter) extend(d *draft, w Write, run uint64) (err error) {
	next := draftWrite{Write: w}
	if w.Add != nil {
		if next.add, err = dr.counters().planAdd(place{ScopeOf(dr.Members().Table, d.mapID, w.Key), w.Key}, *w.Add, run); err != nil {
			return err
		}
	}
	if d.keys != nil {
		d.keys[w.Key] = len(d.writes)
	}
	d.writes, d.size = append(d.writes, next), d.size+w.size()
	return nil
}

// absorb makes one add of two, if both are adds and nothing overflows.
func (w *draftWrite) absorb(next Write) bool {
	if w.Add == nil || next.Add == nil {
		return false
	}
	sum, err := sumAfter(w.Key, wide(w.add.sum), *next.Add, math.MinInt64, math.MaxInt64)
	total, fits := wide(w.add.total).plus(wide(*next.Add)).narrow()
	if err != nil || !fits {
		return false
	}
	w.add.sum, w.add.total, w.MinVersion = sum, total, max(w.MinVersion, next.MinVersion)
	return true
}

// Newest returns the highest version that a key has had in the log, with this update's writes so far.
func (u *Update) Newest(mapID, key string) Version {
	u.seal()
	s := u.slot(place{mapID, key})
	return s.newest()
}

// ScopeOf returns the map that key lies in for someone in the map mapID: that
// map, or "" if the key is room-wide.
func ScopeOf(table *routes.Table, mapID, key string) string {
	if table.Resolve(key).MapScoped {
		return mapID
	}
	return ""
}

// seal signs the draft and applies it.
func (u *Update) seal() {
	d := u.draft
	if d == nil {
		return
	}
	u.draft = nil
	c := u.drafter().signDraft(d)
	u.store(held{c, u.now.UnixMilli()}, d.slots)
	u.outcome.Written = append(u.outcome.Written, c.raw)
	d.release()
}

// signDraft gives each write its version and its past.
func (dr drafter) signDraft(d *draft) *Commit {
	members := dr.Members()
	body := commitBody{Room: members.Room, Heads: members.Heads, Map: d.mapID, Writes: make([]commitWrite, len(d.writes))}
	for i, w := range d.writes {
		inMap := ScopeOf(members.Table, d.mapID, w.Key) != ""
		body.Writes[i] = commitWrite{Key: w.Key, InMap: inMap, Version: cmp.Or(w.MinVersion, clock(dr.now)), Value: w.Value, Expires: uint64(w.Expires)}
	}
	dr.expectSlots(d.mapID, body.Writes)
	d.slots = slices.Grow(d.slots[:0], len(d.writes))[:len(d.writes)]
	slots, spare := d.slots, maxCommitSize-maxHeadSize-d.size-len(d.writes)*maxFraming
	stamp := d.stamp
	for i := range body.Writes {
		w := &body.Writes[i]
		slots[i] = dr.slot(body.placeOf(*w))
		if !dr.restoring { // a write that is signed again keeps its version, which is how adds name it
			w.Version = max(w.Version, slots[i].newest()+1)
		}
		if add := d.writes[i].add; d.writes[i].Add != nil {
			w.Add = add.id.add(add.total)
		} else {
			w.Seen = append(dr.losses().seenIn(d.signer.Member(), body.placeOf(*w), &slots[i], min(spare, maxSeen)-len(stamp)), stamp...)
			spare -= len(w.Seen)
		}
		stamp = nil
	}
	return sealCommit(d.signer, body)
}

// mergeHeads signs entries that only join heads, until one record can name them all.
func (dr drafter) mergeHeads() error {
	dr.seal()
	for members := dr.log.members; len(members.Heads()) > roles.MaxHeads; {
		// This member must be one in the merged past, so that always includes its own admission.
		parents := slices.Clone(members.Heads()[:roles.MaxHeads-1])
		if me, ok := dr.Members().Members[dr.log.self.Member()]; ok {
			parents = append(parents, me.Because.ID)
		}
		slices.SortFunc(parents, roles.ID.Compare)
		if _, err := dr.sign(dr.log.self, slices.Compact(parents), roles.Change{Kind: roles.Merge}, roles.KeepList{}); err != nil {
			return err
		}
	}
	return nil
}
