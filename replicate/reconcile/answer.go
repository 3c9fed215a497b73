package reconcile

import (
	"errors"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// Bounds on one round of reconciliation.
const (
	// ReplySize is the bytes of records past which a reply is closed.
	ReplySize    = 256 << 10
	maxScopes    = 1024
	maxSpans     = 64
	maxListed    = 32 // a span with no more commits than this is listed, not split
	maxFetch     = maxSpans * maxListed
	maxLandmarks = 512
	maxPages     = 64
)

// Request is one question from the side that pulls. Exactly one field is set.
type Request struct {
	Entries *EntriesRequest `cbor:"1,keyasint,omitempty"`
	Scopes  *ScopesRequest  `cbor:"2,keyasint,omitempty"`
	Split   []state.Span    `cbor:"3,keyasint,omitempty"` // the summaries of each span's children
	List    []state.Span    `cbor:"4,keyasint,omitempty"` // the IDs in each span
	Fetch   []roles.ID      `cbor:"5,keyasint,omitempty"` // these commits
	Stream  *StreamRequest  `cbor:"6,keyasint,omitempty"` // every commit in these spans
	Aside   *AsideRequest   `cbor:"7,keyasint,omitempty"` // the commits that were set aside; no part of a Pull
	Pages   *PagesRequest   `cbor:"8,keyasint,omitempty"`
}

// EntriesRequest asks for the entries that are not in the past of Have. Each is
// followed by the pages of its keep-list.
type EntriesRequest struct {
	Have []roles.ID `cbor:"1,keyasint,omitempty"`
	From Cursor     `cbor:"2,keyasint"`
}

// Cursor is a position in the answerer's log, and a part of that entry: 0 is
// the entry itself, and the rest are its pages.
type Cursor struct {
	_           struct{} `cbor:",toarray"`
	Entry, Part uint32
}

// ScopesRequest asks for the summaries of the scopes that sort after After.
type ScopesRequest struct {
	After *string `cbor:"1,keyasint,omitempty"`
}

// AsideRequest asks for the set-aside commits that sort after After.
type AsideRequest struct {
	After *roles.ID `cbor:"1,keyasint,omitempty"`
}

// PagesRequest asks for pages of a checkpoint, or parts of its manifest. The reply has an empty record for one that is not held.
type PagesRequest struct {
	IDs []roles.ID `cbor:"1,keyasint,omitempty"`
}

// StreamRequest asks for every commit in some spans.
type StreamRequest struct {
	Spans []state.Span `cbor:"1,keyasint"`
	After *roles.ID    `cbor:"2,keyasint,omitempty"` // within the first span
}

// Reply answers a Request.
type Reply struct {
	Records   [][]byte       `cbor:"1,keyasint,omitempty"` // entries and pages, or commits
	Next      *Cursor        `cbor:"2,keyasint,omitempty"` // if there are more entries
	Scopes    []ScopeSummary `cbor:"3,keyasint,omitempty"` // maxScopes of them if there may be more
	Summaries [][16]Summary  `cbor:"4,keyasint,omitempty"`
	IDs       []roles.ID     `cbor:"5,keyasint,omitempty"`
	Done      uint32         `cbor:"6,keyasint,omitempty"` // how many IDs or spans of a Fetch or Stream are dealt with
	After     *roles.ID      `cbor:"7,keyasint,omitempty"` // how far into the next span the Stream got
	// Checkpoints comes with Scopes.
	Checkpoints []roles.ID `cbor:"8,keyasint,omitempty"`
}

// Summary stands for the set of commits in a span.
type Summary struct {
	_           struct{} `cbor:",toarray"`
	Count       uint64
	Fingerprint state.Fingerprint
}

// ScopeSummary stands for all of a scope's commits.
type ScopeSummary struct {
	_       struct{} `cbor:",toarray"`
	Scope   string
	Summary Summary
}

// Summarize returns a span's sum as it is sent.
func Summarize(s state.Sum) Summary { return Summary{Count: s.Count, Fingerprint: s.Fingerprint()} }

// ErrBadRequest means that a request is empty, or past a limit.
var ErrBadRequest = errors.New("the peer sent a malformed reconciliation request")

// Answer replies to a member's request from a snapshot. All the requests of one
// Pull must be answered from the same snapshot.
func Answer(snap *state.Snapshot, req Request) (r Reply, err error) {
	switch {
	case req.Entries != nil:
		return AnswerEntries(snap.Members, *req.Entries)
	case req.Pages != nil && len(req.Pages.IDs) <= maxPages:
		return answerPages(snap, req.Pages.IDs)
	case req.Scopes != nil:
		r.Checkpoints = snap.Checkpoints()
		err = snap.Scopes(req.Scopes.After, func(scope string, sum state.Sum) bool {
			r.Scopes = append(r.Scopes, ScopeSummary{Scope: scope, Summary: Summarize(sum)})
			return len(r.Scopes) < maxScopes
		})
		return r, err
	case validSpans(req.Split):
		return answerSplit(snap, req.Split)
	case validSpans(req.List):
		for _, span := range req.List {
			limit := len(r.IDs) + maxListed
			err = errors.Join(err, snap.IDs(span, nil, func(id roles.ID) bool {
				r.IDs = append(r.IDs, id)
				return len(r.IDs) < limit
			}))
		}
		return r, err
	case len(req.Fetch) > 0 && len(req.Fetch) <= maxFetch:
		out := commitPage{snap: snap}
		for _, id := range req.Fetch {
			r.Done++
			if !out.add(id) {
				break
			}
		}
		r.Records = out.records
		return r, out.err
	case req.Stream != nil && validSpans(req.Stream.Spans):
		return answerStream(snap, *req.Stream)
	case req.Aside != nil:
		out := commitPage{snap: snap}
		err = snap.AsideIDs(req.Aside.After, out.addUntilFull(&r))
		r.Records = out.records
		return r, errors.Join(err, out.err)
	}
	return r, ErrBadRequest
}

func validSpans(spans []state.Span) bool {
	for _, span := range spans {
		if !span.Valid() {
			return false
		}
	}
	return len(spans) > 0 && len(spans) <= maxSpans
}

// AnswerEntries is Answer for the membership alone.
func AnswerEntries(members *roles.State, req EntriesRequest) (r Reply, err error) {
	if len(req.Have) > maxLandmarks {
		return r, ErrBadRequest
	}
	covered := members.Covered(req.Have)
	size := 0
	for at := req.From; int64(at.Entry) < int64(members.Len()); at = (Cursor{Entry: at.Entry + 1}) {
		if covered(int(at.Entry)) {
			continue
		}
		e, _ := members.Entry(int(at.Entry))
		for ; int64(at.Part) <= int64(len(e.Pages)); at.Part++ {
			if size >= ReplySize {
				r.Next = &at
				return r, nil
			}
			record := e.Raw
			if at.Part > 0 {
				record = e.Pages[at.Part-1]
			}
			r.Records, size = append(r.Records, record), size+len(record)
		}
	}
	return r, nil
}

func answerPages(snap *state.Snapshot, ids []roles.ID) (r Reply, err error) {
	for size := 0; len(r.Records) < len(ids) && size < ReplySize; {
		raw, err := snap.RawPage(ids[len(r.Records)])
		if err != nil {
			return r, err
		}
		r.Records, size = append(r.Records, raw), size+len(raw)
	}
	return r, nil
}

func answerSplit(snap *state.Snapshot, spans []state.Span) (r Reply, err error) {
	r.Summaries = make([][16]Summary, len(spans))
	for i, span := range spans {
		sums, err := snap.Split(span)
		if err != nil {
			return r, err
		}
		for d, sum := range sums {
			r.Summaries[i][d] = Summarize(sum)
		}
	}
	return r, nil
}

func answerStream(snap *state.Snapshot, req StreamRequest) (r Reply, err error) {
	out := commitPage{snap: snap}
	after := req.After
	for _, span := range req.Spans {
		err := snap.Stream(span, after, func(id roles.ID, raw []byte) bool {
			if !out.put(raw) {
				r.After = new(id)
			}
			return r.After == nil
		})
		if err != nil {
			return r, err
		}
		if r.After != nil {
			break
		}
		r.Done, after = r.Done+1, nil
	}
	r.Records = out.records
	return r, nil
}

type commitPage struct {
	snap    *state.Snapshot
	records [][]byte
	size    int
	err     error
}

// add reports whether there is room for more.
func (p *commitPage) add(id roles.ID) bool {
	var raw []byte
	raw, p.err = p.snap.RawCommit(id)
	return p.put(raw) && p.err == nil
}

func (p *commitPage) put(raw []byte) bool {
	if len(raw) > 0 {
		p.records, p.size = append(p.records, raw), p.size+len(raw)
	}
	return p.size < ReplySize
}

// addUntilFull returns a visitor that notes in r where it stopped.
func (p *commitPage) addUntilFull(r *Reply) func(roles.ID) bool {
	return func(id roles.ID) bool {
		if !p.add(id) {
			r.After = &id
		}
		return r.After == nil
	}
}
