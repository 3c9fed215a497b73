package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldnode/worldnode/state/internal/kv"
)

// maxRepairs bounds the repairs that a store remembers.
const maxRepairs = 16

// Repair says what became of a damaged store.
type Repair struct {
	Time     time.Time
	Problems []string
	// Kept is the folder that has the damaged files.
	Kept string
	// Commits were saved. Of the values that the index had from other commits,
	// Rewritten were this member's and have been signed again, and Missing must come from a member.
	Commits, Rewritten, Missing int
	// LostRooms counts the rooms of which not even the first entry was left.
	LostRooms int
}

// Problems returns what is damaged, if err says that a store is.
func Problems(err error) []string {
	if damage, ok := errors.AsType[*kv.Damage](err); ok {
		return damage.Problems
	}
	return nil
}

// Repair replaces a store that has been found damaged with one made from all
// that verifies, and does nothing to any other. Until then every read and write
// fails. A Log moves to the new store with its next Update. After an error it can be called again.
func (s *Store) Repair(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.current()
	problems := Problems(old.Damage())
	if problems == nil {
		return nil
	}
	if err := old.Close(); errors.Is(err, kv.ErrDiskFull) { // any other failure is more of the damage
		return withReason(err)
	}
	return s.replace(ctx, problems)
}

func (s *Store) replace(ctx context.Context, problems []string) error {
	s.opts.Log.Error("the store is damaged, and is being rebuilt from what is sound", "problems", problems)
	r := Repair{Time: s.opts.Now(), Problems: problems}
	var err error
	if r.Kept, err = kv.Replace(s.dir, s.kvOptions(), s.rebuild(ctx, &r)); err == nil {
		err = s.open()
	}
	if err != nil {
		return withReason(fmt.Errorf("repair the damaged store (%s): %w", problems[0], err))
	}
	s.opts.Log.Warn("the store has been rebuilt; what it lacks comes from other members as they connect", "commits", r.Commits,
		"rewritten", r.Rewritten, "missing", r.Missing, "lost_rooms", r.LostRooms, "damaged_files", r.Kept)
	s.repairs = append(s.repairs[max(0, len(s.repairs)+1-maxRepairs):], r)
	return nil
}

// Repairs returns the latest repairs since the store was opened, oldest first. It waits for one that is under way.
func (s *Store) Repairs() []Repair {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.repairs)
}

// LastRepair returns when the store was last repaired, by the system's clock, if its damaged files are still kept.
func (s *Store) LastRepair() time.Time { return kv.LastReplaced(s.dir) }

// asDamage turns errDamaged, which is a record that has its checksum but makes no sense, into damage to repair.
func asDamage(db kv.DB, err error) error {
	if errors.Is(err, errDamaged) {
		return db.MarkDamaged("the index does not agree with the commits")
	}
	return err
}
