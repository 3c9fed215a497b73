package reconcile

import (
	"errors"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// maxPullScopes bounds the maps that one pull takes on; the next pull takes the rest.
const maxPullScopes = 1 << 16

// ErrBadReply means that a reply does not fit its request.
var ErrBadReply = errors.New("the peer sent a malformed reconciliation reply")

// Pull is the asking side of one reconciliation. It takes the membership, the
// room-wide commits, the maps in use, the other maps, and then the peer's checkpoints.
//
// The caller alternates Next and Step, and stores what Step returns, in order.
type Pull struct {
	// FirstSync, which is set before the first Step, has it take each scope's part of a checkpoint
	// with that scope's commits. Only the tombstones are left to the end, and play does not wait for them.
	FirstSync bool

	checkpoints []*checkpointWork
	entries     *EntryPull     // nil once the membership is done
	listing     *ScopesRequest // nil once the scopes are listed
	work        map[string]*scopeWork
	order       []string // of the scopes in work, and perhaps of finished ones
	total       uint64

	asked Request
	scope string // of the request in flight
	about *checkpointWork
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
	// Delivery, if it is set, is to be stored after the commits of the replies before it.
	Delivery *state.Delivery
}

// NewPull starts a pull by a node with the given membership.
func NewPull(members *roles.State) *Pull {
	return &Pull{entries: &EntryPull{Request: EntriesRequest{Have: members.Landmarks()}}, listing: &ScopesRequest{}, work: map[string]*scopeWork{}}
}

// Next returns the next request, or false when the pull is complete. The maps
// in use come before the others.
func (p *Pull) Next(inUse []string) (Request, bool) {
	switch {
	case p.entries != nil:
		req := p.entries.Request
		p.asked = Request{Entries: &req}
	case p.listing != nil:
		p.asked = Request{Scopes: p.listing}
	case p.lacksManifest() != nil:
		p.about = p.lacksManifest()
		p.asked = p.about.askManifest()
	case len(p.work) == 0 && len(p.checkpoints) == 0:
		return Request{}, false
	case len(p.work) == 0:
		p.about, p.scope = p.checkpoints[0], lastScope
		p.asked = p.about.askPages(lastScope)
	default:
		for p.work[p.order[0]] == nil {
			p.order = p.order[1:]
		}
		for _, p.scope = range slices.Concat([]string{""}, inUse, p.order[:1]) {
			if p.work[p.scope] != nil {
				break
			}
		}
		if p.about = p.lacksPages(p.scope); p.about != nil {
			p.asked = p.about.askPages(p.scope)
		} else {
			p.asked = p.work[p.scope].next()
		}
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
		return Request{Stream: &StreamRequest{Spans: head(w.stream), After: w.after}}
	case len(w.list) > 0:
		return Request{List: head(w.list)}
	}
	return Request{Split: head(w.split)}
}

// Step takes the reply to the last request. local is this node's own state now.
func (p *Pull) Step(local *state.Snapshot, r Reply) (got Pulled, err error) {
	switch {
	case p.asked.Entries != nil:
		got.Entries, err = p.entries.Step(r)
		if r.Next == nil {
			p.entries = nil
		}
		return got, err
	case p.asked.Scopes != nil:
		if p.asked.Scopes.After == nil {
			p.listCheckpoints(local, r.Checkpoints)
		}
		return got, p.stepScopes(local, r.Scopes)
	case p.asked.Pages != nil:
		got.Delivery, err = p.stepPages(local, r.Records)
		return got, err
	}

	w := p.work[p.scope]
	switch {
	case p.asked.Split != nil:
		err = w.stepSplit(local, p.asked.Split, r.Summaries)
	case p.asked.List != nil:
		err = w.stepList(local, p.asked.List, r.IDs)
	case p.asked.Fetch != nil && r.Done > 0 && int64(r.Done) <= int64(len(w.fetch)):
		w.fetch, got.Commits = w.fetch[r.Done:], r.Records
	case p.asked.Stream != nil && (r.Done > 0 || r.After != nil) && int64(r.Done) <= int64(len(p.asked.Stream.Spans)):
		w.stream, w.after, got.Commits = w.stream[r.Done:], r.After, r.Records
	default:
		err = ErrBadReply
	}
	p.dropIfDone(p.scope)
	return got, err
}

func (p *Pull) dropIfDone(scope string) {
	if w := p.work[scope]; w != nil && w.empty() && p.lacksPages(scope) == nil {
		delete(p.work, scope)
	}
}

func (p *Pull) stepScopes(local *state.Snapshot, scopes []ScopeSummary) error {
	for _, theirs := range scopes {
		span := state.Span{Scope: theirs.Scope}
		if !span.Valid() {
			return ErrBadReply
		}
		mine, err := local.Scope(theirs.Scope)
		if err != nil {
			return err
		}
		p.total += theirs.Summary.Count
		w := &scopeWork{}
		w.compare(span, mine, theirs.Summary)
		if !w.empty() {
			p.work[theirs.Scope], p.order = w, append(p.order, theirs.Scope)
		}
	}
	p.listing = nil
	if len(scopes) >= maxScopes && len(p.order) < maxPullScopes {
		p.listing = &ScopesRequest{After: &scopes[len(scopes)-1].Scope}
	}
	return nil
}

// compare decides what to ask next about a span.
func (w *scopeWork) compare(span state.Span, mine state.Sum, theirs Summary) {
	switch {
	case theirs.Count == 0 || theirs == Summarize(mine):
	case mine.Count == 0:
		w.stream = append(w.stream, span)
	case theirs.Count <= maxListed:
		w.list = append(w.list, span)
	default:
		w.split = append(w.split, span)
	}
}

func (w *scopeWork) stepSplit(local *state.Snapshot, spans []state.Span, theirs [][16]Summary) error {
	if len(theirs) != len(spans) {
		return ErrBadReply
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
				return ErrBadReply
			}
			w.compare(child, mine[d], theirs[i][d])
		}
	}
	w.split = append(w.split, rest...) // depth first
	return nil
}

func (w *scopeWork) stepList(local *state.Snapshot, spans []state.Span, ids []roles.ID) error {
	if len(ids) > maxFetch {
		return ErrBadReply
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

// Scope returns the scope that the latest request is about.
func (p *Pull) Scope() string { return p.scope }

// Remaining counts the scopes that are known to be incomplete.
func (p *Pull) Remaining() int { return len(p.work) + len(p.checkpoints) }

// InKeepList reports whether part of an entry's keep-list has come, which a later pull would have to fetch again.
func (p *Pull) InKeepList() bool { return p.entries != nil && p.entries.partial != nil }

// CheckPages is [EntryPull.CheckPages] for the pull's first stage.
func (p *Pull) CheckPages(members *roles.State) error { return p.entries.CheckPages(members) }

// Progress returns nil until the scopes are listed, those of the checkpoints too.
func (p *Pull) Progress() *Progress {
	if p.listing != nil || p.lacksManifest() != nil {
		return nil
	}
	pr := &Progress{Total: p.total, Pending: make(map[string]bool, len(p.work))}
	for scope := range maps.Keys(p.work) {
		pr.Pending[scope] = true
	}
	if len(p.checkpoints) > 0 {
		pr.Pending[lastScope] = true
	}
	return pr
}
