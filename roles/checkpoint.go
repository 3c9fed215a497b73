package roles

import "slices"

const (
	// MaxManifestParts bounds the manifest of a checkpoint, at about 8 GiB of pages.
	MaxManifestParts = 256
	// maxReplaced bounds the checkpoints that one names as replaced.
	maxReplaced = 1024
)

func (e *Entry) checkCheckpoint() error {
	if len(e.Parts) == 0 || len(e.Parts) > MaxManifestParts || len(e.Replaces) > maxReplaced {
		return Invalid.Errorf("a checkpoint has 1 to %d parts, and replaces at most %d others", MaxManifestParts, maxReplaced)
	}
	return nil
}

// MayRestate reports whether a commit was valid from where the signer of a checkpoint stood.
func (l *Log) MayRestate(checkpoint ID, c CommitSummary) bool {
	n := l.byID[checkpoint]
	return n != nil && l.locate(c) == nil && l.sawHeads(n, c) && l.judge(c, n) == nil
}

// Checkpoint returns a checkpoint's entry if it is held and is not void, or else nil.
func (s *State) Checkpoint(id ID) *Entry {
	for _, n := range slices.Backward(s.checkpoints) {
		if n.ID == id && s.view.counts(n) {
			return n.Entry
		}
	}
	return nil
}

// Checkpoints counts the checkpoints' entries, void ones too.
func (s *State) Checkpoints() int { return len(s.checkpoints) }

// Uncovered returns the checkpoints, void ones too, that restate something which those in held may not: all but
// those, and the ones that they replace in any number of steps. An owner whose identity is on two computers can sign
// checkpoints of which neither replaces the other, and both then count.
func (s *State) Uncovered(held []ID) (entries []*Entry) {
	covered := map[ID]bool{}
	for _, id := range held {
		covered[id] = true
	}
	for _, n := range slices.Backward(s.checkpoints) {
		if !covered[n.ID] {
			entries = append(entries, n.Entry)
			continue
		}
		for _, id := range n.Replaces {
			covered[id] = true
		}
	}
	return entries
}
