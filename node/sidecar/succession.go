package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
)

func roomTransfer(ctx context.Context, _ *session, r *node.Room, p struct {
	roomParams
	Member string `json:"member"`
}) (any, error) {
	m, err := r.Transfer(ctx, p.Member)
	return memberRowOf(m), err
}

// movedKeyRow is a key that member.replace skipped or, if it gives no reason, overwrote.
type movedKeyRow struct {
	Map     string `json:"map"`
	Key     string `json:"key"`
	Skipped string `json:"skipped,omitzero"`
}

func memberReplace(ctx context.Context, s *session, r *node.Room, p struct {
	roomParams
	Member string `json:"member"`
	With   string `json:"with"`
}) (any, error) {
	done, err := r.Replace(ctx, p.Member, p.With)
	if err != nil {
		return nil, err
	}
	var rows []movedKeyRow
	for _, key := range done.Skipped {
		rows = append(rows, movedKeyRow{key.Map, key.Key, describe(key.Err).Message})
	}
	for _, at := range done.Overwritten {
		rows = append(rows, movedKeyRow{Map: at.Map, Key: at.Key})
	}
	result := fields{
		"member": done.Member.ID, "with": done.With.ID, "role": roleName(done.With.Role),
		"moved": done.Moved, "overwritten": len(done.Overwritten), "skipped": len(done.Skipped),
	}
	return startListing(s.pager, result, "keys", rows, func(row movedKeyRow) any { return row })
}
