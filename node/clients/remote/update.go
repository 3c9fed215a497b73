package remote

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/worldnode/worldnode/state/pause"
)

// An update tries again at once after its first conflicts, and then after a random pause that grows.
const (
	maxUpdateTries = 256
	promptTries    = 2
	updatePause    = time.Millisecond // more, for each further try
	maxUpdatePause = 20 * time.Millisecond
)

// Update reads keys, and makes the writes that change returns only if none of those keys has changed meanwhile.
// If one has, it tries again, so change may be called many times; after 256 the error is "conflict". A key with
// no value is not in current. If change returns an error or no writes, nothing is written. It never tries
// again after "unreachable", when the writes may or may not have been applied.
func (c *Client) Update(ctx context.Context, keys []string, change func(current map[string]Entry) ([]Write, error)) error {
	return update(ctx, c, keys, change)
}

// Update is [Client.Update], and returns once the mirror has the outcome. It waits for answers, so a listener must not call it.
func (w *World) Update(ctx context.Context, keys []string, change func(current map[string]Entry) ([]Write, error)) error {
	return update(ctx, w, keys, change)
}

// caller is a Client or a World.
type caller interface {
	Start(ctx context.Context, method string, params any) *Call
}

func update(ctx context.Context, c caller, keys []string, change func(map[string]Entry) ([]Write, error)) error {
	if len(keys) == 0 {
		return &Error{codeInvalidParams, "an update names no keys; give those that its writes depend on", "invalid"}
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	for try := 1; ; try++ {
		current, expect, err := readVersions(ctx, c, keys)
		if err != nil {
			return err
		}
		writes, err := change(current)
		if err != nil || len(writes) == 0 {
			return err
		}
		r, err := batchRequest(expect, writes)
		if err == nil {
			err = c.Start(ctx, r.method, r.params).Wait(ctx, nil)
		}
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Reason != "conflict" || try == maxUpdateTries {
			return err
		}
		if try > promptTries {
			if err := pause.For(ctx, rand.N(min(time.Duration(try-promptTries)*updatePause, maxUpdatePause))); err != nil {
				return err
			}
		}
	}
}

// readVersions asks the node even for a World, whose mirror lacks the keys outside its prefix and the versions of its unanswered writes.
func readVersions(ctx context.Context, c caller, keys []string) (current map[string]Entry, expect []Expect, err error) {
	calls := make([]*Call, len(keys))
	for i, key := range keys {
		calls[i] = c.Start(ctx, "get", fields{"key": key})
	}
	current, expect = make(map[string]Entry, len(keys)), make([]Expect, len(keys))
	for i, key := range keys {
		e, found, err := awaitEntry(ctx, calls[i], key)
		if err != nil {
			return nil, nil, err
		}
		if found {
			current[key] = e
		}
		expect[i] = Expect{key, e.Version}
	}
	return current, expect, nil
}
