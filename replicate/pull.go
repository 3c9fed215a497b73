package replicate

import (
	"errors"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// maxPullScopes bounds the maps that one pull takes on; the next pull takes the rest.
const maxPullScopes = 1 << 16

var errBadReply = errors.New("the peer sent a malformed reconciliation reply")

// Pull fetches what one peer holds and this node lacks, at a cost in proportion
// to the difference. It goes scope by scope: the membership, the room-wide
// commits, the maps in use, the other maps. Within a scope it compares the
// fingerprints of ever smaller spans until it can name the missing commits.
//
// The caller alternates Next and Step, and stores what Step returns, in order.
type Pull struct {
	entries *entryPull     // nil once the membership is done
	listing *scopesRequest // nil once the scopes are listed
	work    map[string]*scopeWork
	order   []string // of the scopes in work, and perhaps of finished ones
	total   uint64

	asked Request
	scope string // of the request in flight
}

// scopeWork is what is left to ask about one scope.
type scopeWork struct {
	split, list, stream []state.Span
	after               *roles.ID // within stream[0]
	fetch               []roles.ID
}

// Pulled is what one reply brought.
type Pulled struct {
	Entries []*roles.Entry
	Commits [][]byte // not yet verified
}

// NewPull starts a pull by a node with the given membership.
func NewPull(members *roles.State) *Pull {
	return &Pull{entries: &entryPull{req: entriesRequest{Have: members.Landmarks()}}, listing: &scopesRequest{}, work: map[string]*scopeWork{}}
}

// Next returns the next request, or false when the pull is complete. The maps
// in use come before the others.
func (p *Pull) Next(inUse []string) (Request, bool) {
	switch {
	case p.entries != nil:
		req := p.entries.req
		p.asked = Request{Entries: &req}
	case p.listing != nil:
		p.asked = Request{Scopes: p.listing}
	case len(p.work) == 0:
		return Request{}, false
	default:
		for p.work[p.order[0]] == nil {
			p.order = p.order[1:]
		}
		for _, p.scope = range slices.Concat([]string{""}, inUse, p.order[:1]) {
			if p.work[p.scope] != nil {
				break
			}
		}
		p.asked = p.work[p.scope].next()
	}
	return p.asked, true
}

// next prefers the requests that shrink the work, which bounds it.
func (w *scopeWork) next() Request {
	head := func(spans []state.Span) []state.Span { return slices.Clone(spans[:min(len(spans), maxSpans)]) }
	switch {
	case len(w.fetch) > 0:
		return Request{Fetch: w.fetch}
	case len(w.stream) > 0:
		return Request{Stream: &streamRequest{Spans: head(w.stream), After: w.after}}
	case len(w.list) > 0:
		return Request{List: head(w.list)}
	}
	return Request{Split: head(w.split)}
}

// Step takes the reply to the last request. local is this node's own state now.
func (p *Pull) Step(local *state.Snapshot, r Reply) (got Pulled, err error) {
	switch {
	case p.asked.Entries != nil:
		if got.Entries, err = p.entries.step(r); r.Next == nil {
			p.entries = nil
		}
		return got, err
	case p.asked.Scopes != nil:
		return got, p.stepScopes(local, r.Scopes)
	}

	w := p.work[p.scope]
	switch {
	case p.asked.Split != nil:
		err = w.stepSplit(local, p.asked.Split, r.Tallies)
	case p.asked.List != nil:
		err = w.stepList(local, p.asked.List, r.IDs)
	case p.asked.Fetch != nil && r.Done > 0 && int64(r.Done) <= int64(len(w.fetch)):
		w.fetch, got.Commits = w.fetch[r.Done:], r.Records
	case p.asked.Stream != nil && (r.Done > 0 || r.After != nil) && int64(r.Done) <= int64(len(p.asked.Stream.Spans)):
		w.stream, w.after, got.Commits = w.stream[r.Done:], r.After, r.Records
	default:
		err = errBadReply
	}
	if w.empty() {
		delete(p.work, p.scope)
	}
	return got, err
}

func (p *Pull) stepScopes(local *state.Snapshot, scopes []scopeTally) error {
	for _, theirs := range scopes {
		span := state.Span{Scope: theirs.Scope}
		if !span.Valid() {
			return errBadReply
		}
		mine, err := local.Scope(theirs.Scope)
		if err != nil {
			return err
		}
		p.total += theirs.Tally.Count
		w := &scopeWork{}
		if w.compare(span, mine, theirs.Tally); !w.empty() {
			p.work[theirs.Scope], p.order = w, append(p.order, theirs.Scope)
		}
	}
	if p.listing = nil; len(scopes) >= maxScopes && len(p.order) < maxPullScopes {
		p.listing = &scopesRequest{After: &scopes[len(scopes)-1].Scope}
	}
	return nil
}

// compare decides what to ask next about a span.
func (w *scopeWork) compare(span state.Span, mine state.Sum, theirs tally) {
	switch {
	case theirs.Count == 0 || theirs == tallyOf(mine):
	case mine.Count == 0:
		w.stream = append(w.stream, span)
	case theirs.Count <= maxListed:
		w.list = append(w.list, span)
	default:
		w.split = append(w.split, span)
	}
}

func (w *scopeWork) stepSplit(local *state.Snapshot, spans []state.Span, theirs [][16]tally) error {
	if len(theirs) != len(spans) {
		return errBadReply
	}
	rest := w.split[len(spans):]
	w.split = nil
	for i, span := range spans {
		mine, err := local.Split(span)
		if err != nil {
			return err
		}
		for d := range mine {
			child := span.Child(d)
			if !child.Valid() {
				return errBadReply
			}
			w.compare(child, mine[d], theirs[i][d])
		}
	}
	w.split = append(w.split, rest...) // depth first
	return nil
}

func (w *scopeWork) stepList(local *state.Snapshot, spans []state.Span, ids []roles.ID) error {
	if len(ids) > maxFetch {
		return errBadReply
	}
	w.list = w.list[len(spans):]
	for _, id := range ids {
		held, err := local.Holds(spans[0].Scope, id)
		if err != nil {
			return err
		}
		if !held {
			w.fetch = append(w.fetch, id)
		}
	}
	return nil
}

func (w *scopeWork) empty() bool { return len(w.split)+len(w.list)+len(w.stream)+len(w.fetch) == 0 }

// Progress is how far a pull has got.
type Progress struct {
	Total   uint64          // the current commits that the peer holds
	Pending map[string]bool // the scopes that are not complete
}

// progress returns nil until the scopes are listed.
func (p *Pull) progress() *Progress {
	if p.listing != nil {
		return nil
	}
	pr := &Progress{Total: p.total, Pending: make(map[string]bool, len(p.work))}
	for scope := range maps.Keys(p.work) {
		pr.Pending[scope] = true
	}
	return pr
}

// entryPull puts entries together from a peer's records.
type entryPull struct {
	req     entriesRequest
	partial *roles.Entry // one that still lacks pages
}

func (p *entryPull) step(r Reply) (entries []*roles.Entry, err error) {
	for _, record := range r.Records {
		if p.partial == nil {
			p.partial, err = roles.ParseEntry(record)
		} else {
			err = p.partial.AddPage(record)
		}
		if err != nil {
			return entries, err
		}
		if p.partial.Complete() {
			entries, p.partial = append(entries, p.partial), nil
		}
	}
	if r.Next == nil && p.partial != nil || r.Next != nil && len(r.Records) == 0 {
		return entries, errBadReply
	}
	if r.Next != nil {
		p.req.From = *r.Next
	}
	return entries, nil
}
