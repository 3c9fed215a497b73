package state

import (
	"bytes"
	"slices"
	"sync"
)

// A Verifier remembers up to rememberedCommits, each of at most rememberedSize bytes.
const (
	rememberedCommits = 32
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

// Verify is VerifyCommits. It uses its memory only for lists that would fit in it.
func (v *Verifier) Verify(raws [][]byte) (good []*Commit, complaint error) {
	if len(raws) > rememberedCommits || slices.ContainsFunc(raws, func(raw []byte) bool { return len(raw) > rememberedSize }) {
		return VerifyCommits(raws)
	}
	good = make([]*Commit, len(raws))
	var unknown [][]byte
	for i, raw := range raws {
		if good[i] = v.recall(raw); good[i] == nil {
			unknown = append(unknown, bytes.Clone(raw)) // or the memory would hold on to the whole message that it came in
		}
	}
	if unknown == nil {
		return good, nil
	}
	passed, complaint := VerifyCommits(unknown)
	for i, raw := range raws {
		if good[i] == nil && len(passed) > 0 && bytes.Equal(passed[0].raw, raw) {
			good[i], passed = passed[0], passed[1:]
			v.remember(good[i])
		}
	}
	return slices.DeleteFunc(good, func(c *Commit) bool { return c == nil }), complaint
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
