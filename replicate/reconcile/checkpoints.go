package reconcile

import (
	"errors"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// lastScope stands for the pages that a pull takes after every scope. No map has that name.
const lastScope = "\x00last"

// ErrPageMissing means that the peer has only part of a checkpoint that it uses.
var ErrPageMissing = errors.New("the peer lacks a page of its checkpoint")

// checkpointWork is what is left to ask about one checkpoint.
type checkpointWork struct {
	entry    *roles.Entry
	parts    [][]byte
	manifest *checkpoint.Manifest          // nil until all of its parts have come
	pages    map[string][]*checkpoint.Page // by the scope with which they are taken
}

func (p *Pull) listCheckpoints(local *state.Snapshot, theirs []roles.ID) {
	for _, id := range theirs {
		listed := slices.ContainsFunc(p.checkpoints, func(w *checkpointWork) bool { return w.entry.ID == id })
		if !listed && local.Lacks(id) {
			p.checkpoints = append(p.checkpoints, &checkpointWork{entry: local.Members.Checkpoint(id), pages: map[string][]*checkpoint.Page{}})
		}
	}
}

func (p *Pull) first(match func(*checkpointWork) bool) *checkpointWork {
	if at := slices.IndexFunc(p.checkpoints, match); at >= 0 {
		return p.checkpoints[at]
	}
	return nil
}

func (p *Pull) lacksManifest() *checkpointWork {
	return p.first(func(w *checkpointWork) bool { return w.manifest == nil })
}

func (p *Pull) lacksPages(scope string) *checkpointWork {
	return p.first(func(w *checkpointWork) bool { return len(w.pages[scope]) > 0 })
}

func (w *checkpointWork) askManifest() Request {
	return Request{Pages: &PagesRequest{IDs: w.entry.Parts[len(w.parts):][:1]}}
}

// askPages may ask for none, so that a reply ends the checkpoint all the same.
func (w *checkpointWork) askPages(scope string) Request {
	req := new(PagesRequest)
	for _, page := range w.pages[scope][:min(len(w.pages[scope]), maxPages)] {
		req.IDs = append(req.IDs, page.ID)
	}
	return Request{Pages: req}
}

func (p *Pull) stepPages(local *state.Snapshot, records [][]byte) (*state.Delivery, error) {
	w, asked := p.about, p.asked.Pages.IDs
	switch {
	case len(records) > len(asked) || len(records) == 0 && len(asked) > 0:
		return nil, ErrBadReply
	case slices.ContainsFunc(records, func(raw []byte) bool { return len(raw) == 0 }):
		return nil, ErrPageMissing
	case w.manifest == nil:
		return p.stepManifest(local, records[0])
	}
	d := &state.Delivery{Checkpoint: w.entry.ID, Manifest: w.manifest}
	for i, raw := range records {
		page := w.pages[p.scope][i]
		if err := w.manifest.Check(page, raw); err != nil {
			return nil, err
		}
		d.Pages = append(d.Pages, checkpoint.Built{Page: page, Raw: raw})
	}
	w.pages[p.scope] = w.pages[p.scope][len(records):]
	if d.Last = p.scope == lastScope && len(w.pages[lastScope]) == 0; d.Last {
		p.checkpoints = p.checkpoints[1:]
	}
	p.dropIfDone(p.scope)
	return d, nil
}

func (p *Pull) stepManifest(local *state.Snapshot, part []byte) (_ *state.Delivery, err error) {
	w := p.about
	if len(part) > checkpoint.MaxPageSize || roles.Hash(part) != w.entry.Parts[len(w.parts)] {
		return nil, ErrBadReply
	}
	if w.parts = append(w.parts, part); len(w.parts) < len(w.entry.Parts) {
		return nil, nil
	}
	if w.manifest, err = checkpoint.ParseManifest(w.parts); err != nil {
		return nil, err
	}
	for page := range w.manifest.Pages {
		if held, err := local.RawPage(page.ID); err != nil {
			return nil, err
		} else if held != nil {
			if err := w.manifest.Check(page, held); err != nil { // it came with another manifest, whose writers may differ
				return nil, err
			}
			continue
		}
		scope := lastScope
		if p.FirstSync && !page.Tombstones {
			scope = page.Scope()
			if p.work[scope] == nil {
				p.work[scope], p.order = new(scopeWork), append(p.order, scope)
			}
		}
		w.pages[scope] = append(w.pages[scope], page)
	}
	return &state.Delivery{Checkpoint: w.entry.ID, Manifest: w.manifest, First: true, Early: p.FirstSync}, nil
}
