package state

import (
	"bytes"
	"slices"
	"sync"
)

// A Verifier remembers up to rememberedCommits, each of at most rememberedSize bytes.
const (
	rememberedCommits = 8
	rememberedSize    = 4 << 10
)

// Verifier is VerifyCommits with a memory of the latest few that it has passed. A decided commit reaches a node twice within a
// moment, from the authority and in its writer's gossip, and checking its signature is the largest part of the work on it.
// The zero value is ready, and it is safe for concurrent use.
type Verifier struct {
	mu     sync.Mutex
	latest [rememberedCommits]*Commit // a ring
	next   int
}

// Verify is VerifyCommits. It uses its memory only for a lone commit, since several cost less each when they are checked together.
func (v *Verifier) Verify(raws [][]byte) (good []*Commit, complaint error) {
	if len(raws) != 1 || len(raws[0]) > rememberedSize {
		return VerifyCommits(raws)
	}
	if c := v.recall(raws[0]); c != nil {
		return []*Commit{c}, nil
	}
	// The copy keeps the memory from holding on to the whole message that the commit came in.
	if good, complaint = VerifyCommits([][]byte{bytes.Clone(raws[0])}); complaint == nil {
		v.remember(good[0])
	}
	return good, complaint
}

func (v *Verifier) recall(raw []byte) *Commit {
	v.mu.Lock()
	defer v.mu.Unlock()
	if at := slices.IndexFunc(v.latest[:], func(c *Commit) bool { return c != nil && bytes.Equal(c.raw, raw) }); at >= 0 {
		return v.latest[at]
	}
	return nil
}

func (v *Verifier) remember(c *Commit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.latest[v.next], v.next = c, (v.next+1)%len(v.latest)
}
