package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

type reversalRow struct {
	Map     string      `json:"map"`
	Key     string      `json:"key"`
	From    value.Value `json:"from,omitzero"`
	To      value.Value `json:"to,omitzero"`
	Skipped string      `json:"skipped,omitzero"`

	FromPrivate bool `json:"from_private,omitzero"`
	ToPrivate   bool `json:"to_private,omitzero"`
}

func memberUndo(ctx context.Context, s *session, r *node.Room, p struct {
	roomParams
	Member string  `json:"member"`
	Since  float64 `json:"since_s"`
	DryRun bool    `json:"dry_run,omitzero"`
	Plan   *string `json:"plan,omitzero"`
}) (any, error) {
	opts := node.UndoOptions{DryRun: p.DryRun}
	if p.Plan != nil {
		if opts.Plan = *p.Plan; opts.Plan == "" { // which must not be taken for an undo without a plan
			return nil, node.ErrNotFound.Errorf(`there is no plan ""; give the one that the dry run returned, or make the dry run again`)
		}
	}
	report, err := r.Reverse(ctx, p.Member, seconds(min(max(p.Since, 0), maxSeconds)), opts)
	if err != nil {
		return nil, err
	}
	result := fields{"restored": report.Len() - report.Skipped(), "skipped": report.Skipped()}
	if p.DryRun {
		result["plan"] = report.Plan
	}
	return s.pager.start(result, "changes", report.Len(), func(i int) any {
		rev := report.At(i)
		row := reversalRow{Map: rev.Map, Key: rev.Key, From: rev.From, To: rev.To, FromPrivate: rev.FromPrivate, ToPrivate: rev.ToPrivate}
		if rev.Err != nil {
			row.Skipped = describe(rev.Err).Message
		}
		return row
	})
}

type asideParams struct {
	roomParams
	Member string `json:"member,omitzero"`
	Commit string `json:"commit,omitzero"`
	Map    string `json:"map,omitzero"`
	Key    string `json:"key,omitzero"`
	All    bool   `json:"all,omitzero"`
}

func (p asideParams) filter() node.SetAsideFilter {
	return node.SetAsideFilter{Member: p.Member, Commit: p.Commit, Map: p.Map, Key: p.Key}
}

type asideRow struct {
	Map     string      `json:"map"`
	Key     string      `json:"key"`
	Value   value.Value `json:"value,omitzero"`
	Erased  bool        `json:"erased,omitzero"`
	Writer  string      `json:"writer"`
	Time    string      `json:"time"`
	Commit  string      `json:"commit"`
	Added   value.Value `json:"added,omitzero"`
	Private bool        `json:"private,omitzero"`
	Prefix  bool        `json:"prefix,omitzero"`
}

// integerValue spells an integer as a value, so that it is exact in JSON too. It returns nil for nil.
func integerValue(n *int64) value.Value {
	if n == nil {
		return nil
	}
	return cborhead.OfInt(*n).Append(nil)
}

func asideList(ctx context.Context, s *session, r *node.Room, p asideParams) (any, error) {
	writes, err := r.SetAside(ctx, p.filter())
	if err != nil {
		return nil, err
	}
	return startListing(s.pager, fields{}, "writes", writes, func(w node.SetAsideWrite) any {
		return asideRow{w.Map, w.Key, w.Value, w.Value == nil && w.Added == nil && !w.Private, w.Writer, timeText(w.Time), w.Commit, integerValue(w.Added), w.Private, w.Prefix}
	})
}

func asideAdopt(ctx context.Context, s *session, p asideParams) (any, error) {
	if p.filter() == (node.SetAsideFilter{}) && !p.All {
		return nil, node.ErrInvalid.Errorf("say which writes to adopt with member, commit, map or key, or give all: true")
	}
	r, err := s.room(p.Room)
	if err != nil {
		return nil, err
	}
	adopted, err := r.Adopt(ctx, p.filter())
	return fields{"adopted": len(adopted)}, err
}

type revisionRow struct {
	Value    value.Value `json:"value,omitzero"`
	Erased   bool        `json:"erased,omitzero"`
	Writer   string      `json:"writer"`
	Time     string      `json:"time"`
	Received string      `json:"received,omitzero"`
	Current  bool        `json:"current,omitzero"`
	SetAside bool        `json:"set_aside,omitzero"`
	Total    value.Value `json:"total,omitzero"`
	Expires  string      `json:"expires,omitzero"`
	Private  bool        `json:"private,omitzero"`
}

func history(ctx context.Context, s *session, p struct {
	Key   string `json:"key"`
	Limit int64  `json:"limit,omitzero"`
}) (any, error) {
	revisions, err := s.view.History(ctx, p.Key, int(p.Limit))
	if err != nil {
		return nil, err
	}
	return startListing(s.pager, fields{}, "revisions", revisions, func(r node.Revision) any {
		return revisionRow{
			r.Value, r.Value == nil && r.Total == nil && !r.Private, r.Writer, timeText(r.Time), timeText(r.Received),
			r.Current, r.SetAside, integerValue(r.Total), timeText(r.Expires), r.Private,
		}
	})
}
