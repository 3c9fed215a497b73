package state

import (
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// Decisions is the log's part in a decision. The writer makes a commit that it does not store (Propose).
// The authority checks that against its own log (Decide). Once a majority holds it, everyone stores it (Confirm).
type Decisions struct{ *Update }

// Decisions gives the update's part in decisions.
func (u *Update) Decisions() Decisions { return Decisions{u} }

// Conditions is what must hold of some keys, as someone in a map sees them, for a batch to be applied.
type Conditions struct {
	_      struct{} `cbor:",toarray"`
	Map    string
	Expect []Expectation
	Bounds []Bound
}

// Expectation holds if a key's value has a tag.
type Expectation struct {
	_   struct{} `cbor:",toarray"`
	Key string
	Tag Tag
}

// Bound holds if a key is a counter, and an amount would leave it from Min to Max.
type Bound struct {
	_                struct{} `cbor:",toarray"`
	Key              string
	Amount, Min, Max int64
}

// Check refuses conditions that are past a limit.
func (c Conditions) Check() error {
	if len(c.Expect) > MaxBatchWrites || len(c.Bounds) > MaxBatchWrites || len(c.Map) > roles.MaxMapSize {
		return roles.TooLarge.Errorf("the batch expects %d keys and the limit is %d; split it", len(c.Expect), MaxBatchWrites)
	}
	size := 0
	for _, key := range c.Keys() {
		if err := roles.CheckKey(key); err != nil {
			return err
		}
		size += len(key)
	}
	if size > maxBatchSize {
		return roles.TooLarge.Errorf("the keys that the batch depends on have %d bytes and the limit is %d; split it", size, maxBatchSize)
	}
	return nil
}

// Keys returns the keys that the conditions are about.
func (c Conditions) Keys() (keys []string) {
	for _, e := range c.Expect {
		keys = append(keys, e.Key)
	}
	for _, b := range c.Bounds {
		keys = append(keys, b.Key)
	}
	return keys
}

// Meets returns nil if the conditions hold, and otherwise why a batch that has them is refused.
func (dc Decisions) Meets(c Conditions) error {
	dc.settle()
	if dc.log.rejudging != nil && slices.ContainsFunc(c.Keys(), func(key string) bool {
		return dc.rejudger().restsOnVoid(place{ScopeOf(dc.judged.Table, c.Map, key), key})
	}) {
		return ErrStale // its writer tries again
	}
	for _, e := range c.Expect {
		scope := ScopeOf(dc.judged.Table, c.Map, e.Key)
		if s := dc.slot(place{scope, e.Key}); s.record(scope, e.Key).Tag != e.Tag {
			return ConflictAt(e.Key)
		}
	}
	for _, b := range c.Bounds {
		s := dc.slot(place{ScopeOf(dc.judged.Table, c.Map, b.Key), b.Key})
		n, ok := s.number()
		if !ok {
			return errNoCounter(b.Key)
		}
		if _, err := sumAfter(b.Key, n, b.Amount, b.Min, b.Max); err != nil {
			return err
		}
	}
	return nil
}

// ConflictAt returns the refusal of a batch that expected another version of a key.
func ConflictAt(key string) error {
	return roles.Conflict.Errorf("%q is not at the version that the batch expects, and nothing was changed; read it again, and try again", key)
}

// Propose signs a call as one commit, and does not store it. Its adds go into tallies that belong to a lane, which is above 0.
// The caller uses a lane for one commit at a time, and never again if it does not learn what became of that commit.
func (dc Decisions) Propose(call Call, lane uint64) (*Commit, error) {
	dc.seal()
	if err := dc.drafter().admit(&call); err != nil {
		return nil, err
	}
	run := dc.log.run + lane<<laneShift
	d, err := dc.drafter().newDraft(call, run)
	if err != nil {
		return nil, err
	}
	// The authority knows a batch by its commit, so two games that make the same writes must not sign the same bytes.
	// An add has the lane in it. A set gets that in the entry for its own writer, which nobody reads.
	d.stamp = seen(nil).with(dc.Writer(), part{marks: run})
	c := dc.drafter().signDraft(d)
	return c, nil
}

// laneShift leaves room after each lane's run for those that take over from a total that would overflow.
const laneShift = 20

// ErrStale means that the writer of a batch must catch up, and propose it again.
var ErrStale = errors.New("the writer lacks a later write to one of its keys")

// Decide returns nil if a proposed commit is to be applied, or has been, and otherwise why not. The rest of the update leaves room for it. A writer
// that found the conditions false itself proposes no commit, and only asks whether that is so.
func (dc Decisions) Decide(conditions Conditions, c *Commit) (applied bool, err error) {
	if c != nil && dc.holdsCommit(c.id) {
		return true, nil
	}
	if err := dc.Meets(conditions); err != nil {
		return false, err
	}
	if c == nil {
		return false, ErrStale
	}
	if c.ErasesPrefix() {
		return false, roles.Invalid.Errorf("the erase of a prefix cannot be conditional")
	}
	if err := dc.acceptable(c); err != nil {
		return false, err
	}
	if slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool { return !dc.wouldCount(c, w) }) {
		return false, ErrStale
	}
	if err := dc.quotas().reserveFor(c); err != nil {
		return false, err
	}
	dc.reserved += c.cost() + writesCost(len(c.body.Writes), len(c.raw)/2)
	return false, nil
}

// Supersedes reports whether none of a commit's writes would be current. Pulls bring only current
// commits, so the log's lacking such a commit does not show that it was never applied.
func (dc Decisions) Supersedes(c *Commit) bool {
	return !slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool {
		s, set := dc.slot(c.body.placeOf(w)), base{writer: c.body.Writer, version: w.Version}
		if w.Add != nil {
			set = decodeTallyID(w.Add, c.body.Writer).base
		}
		return !s.outdates(set) && !dc.covered(c, w)
	})
}

// SupersedesRaw is Supersedes for signed bytes that have not been verified, or for none.
func (dc Decisions) SupersedesRaw(raw []byte) bool {
	c, err := parseCommit(raw)
	return err == nil && dc.Supersedes(c)
}

// wouldCount reports whether a set wins its key, or an add lies on the winner.
func (dc Decisions) wouldCount(c *Commit, w commitWrite) bool {
	s := dc.slot(c.body.placeOf(w))
	if w.Add == nil {
		return winnerFirst(held{Commit: c}.stamp(w), s.winner().writerVersion) <= 0
	}
	return s.bears(decodeTallyID(w.Add, c.body.Writer).base)
}

// Confirm stores a commit that has been decided. One that is held already, or has turned void, is no error.
func (dc Decisions) Confirm(c *Commit) error {
	err := dc.accept(c, false, dc.quotas().forDecided())
	if errors.Is(err, roles.DiskFull) || errors.Is(err, roles.ErrUnknownHeads) {
		return err
	}
	return nil
}

// Enact is Confirm for the authority, which can decide nothing more until it has stored the commit. So it does
// not ask again whether there is room, and passes over a commit that names membership entries which no voter had.
func (dc Decisions) Enact(c *Commit) error {
	dc.settle()
	if valid := c.body.Room == dc.judged.Room && dc.judge(c) == nil; !valid || dc.holdsCommit(c.id) {
		return nil
	}
	if err := dc.quotas().checkReceived(c, dc.quotas().forDecided()); err != nil { // only a modified authority can have passed it
		dc.noteGap(c, err)
		return nil
	}
	dc.store(held{c, dc.now.UnixMilli()}, nil)
	return nil
}

// Sum returns what a counter holds for someone in a map, or 0 if the key is none.
func (dc Decisions) Sum(mapID, key string) int64 {
	dc.settle()
	n, _ := integerIn(dc.record(place{ScopeOf(dc.judged.Table, mapID, key), key}).Value)
	return n
}

// Publish counts a commit that this member proposed, and that has been decided, among those that the update has written.
func (dc Decisions) Publish(c *Commit) error {
	if err := dc.Confirm(c); err != nil {
		return err
	}
	if !dc.holdsCommit(c.id) {
		return dc.judge(c)
	}
	dc.losses().checkOvertaken(c)
	dc.outcome.Written = append(dc.outcome.Written, c.raw)
	return nil
}
