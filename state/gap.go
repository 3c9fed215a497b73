package state

import (
	"errors"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Gap is the evidence that a node lacks part of a room: one write of a valid commit that it has deferred.
// Any node can tell from its own log whether it lacks that write too, and when it no longer does.
type Gap struct {
	_      struct{} `cbor:",toarray"`
	Cause  GapCause
	Writer roles.Member
	// Role is the writer's at the time. Once that is lowered the commit may be void, and is no longer missed.
	Role     routes.Role
	Map, Key string
	Version  Version
	Size     uint32 // what the commit would have been charged
	// Checkpoint is set, in place of a write, if it is the pages of one that had no space.
	Checkpoint roles.ID
}

// GapCause is why a commit is still missing.
type GapCause uint8

// The causes, the most serious first.
const (
	NoSpace   GapCause = iota + 1 // the disk is full, or the room is at this node's Limit
	OverQuota                     // its writer stores too much
	Awaited                       // it would be taken now, but no member has brought it since
)

// maxGaps bounds the gaps in one Outcome. They are a sample.
const maxGaps = 8

// Check refuses a gap from a peer that is past a limit.
func (g Gap) Check() error {
	if g.Cause < NoSpace || g.Cause > Awaited || len(g.Map) > roles.MaxMapSize {
		return roles.Invalid.Errorf("the peer's account of what it lacks is malformed")
	}
	if g.Key == "" {
		return nil
	}
	return roles.CheckKey(g.Key)
}

// noteGap records that a commit was refused, if that only defers it.
func (u *Update) noteGap(c *Commit, refusal error) {
	cause := NoSpace
	if errors.Is(refusal, ErrOverQuota) {
		cause = OverQuota
	} else if !errors.Is(refusal, roles.DiskFull) {
		return
	}
	if len(u.outcome.Gaps) >= maxGaps {
		return
	}
	// A write that has lost already would count as held at once.
	w := c.body.Writes[max(0, slices.IndexFunc(c.body.Writes, func(w commitWrite) bool {
		s := u.slot(c.body.placeOf(w))
		return w.Version > s.newest()
	}))]
	u.outcome.Gaps = append(u.outcome.Gaps, Gap{
		Cause: cause, Writer: c.body.Writer, Role: u.judged.Role(c.body.Writer), Map: c.body.mapOf(w), Key: w.Key, Version: w.Version,
		Size: uint32(c.charge()),
	})
}

// noteCheckpointGap is noteGap for the pages of a checkpoint.
func (u *Update) noteCheckpointGap(d Delivery, refusal error) {
	if errors.Is(refusal, roles.DiskFull) {
		u.outcome.Gaps = append(u.outcome.Gaps, Gap{Cause: NoSpace, Checkpoint: d.Checkpoint, Size: uint32(min(d.Manifest.Size(), math.MaxUint32))})
	}
}

// Holding reports whether the log has a gap's write, or a later one to its key.
func (s *Snapshot) Holding(g Gap) bool {
	if g.Checkpoint != (roles.ID{}) {
		return !s.Lacks(g.Checkpoint)
	}
	_, newest, err := s.Get(g.Map, g.Key)
	return err == nil && newest >= g.Version
}

// CauseNow returns what would keep out today what one of this log's gaps stands for. Any goroutine may call it.
func (l *Log) CauseNow(g Gap, members *roles.State, diskFull bool) GapCause {
	// Each with a margin, or the trimming of a little history would pass for space.
	var tight bool
	if g.Cause == NoSpace {
		tight = diskFull || l.limit.Bytes > 0 && l.Size()+l.limit.Blobs()+2*int64(g.Size) > l.limit.Bytes-l.limit.Bytes/8
	} else if a, bound := AllowanceOf(members, g.Writer); bound {
		tight = !a.Usage(l.Stored).Plus(int64(g.Size)).Within(a.margin())
	}
	if tight {
		return g.Cause
	}
	return Awaited
}
