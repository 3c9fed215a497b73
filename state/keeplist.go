package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// listing gathers the current commits that a change could turn void.
type listing struct {
	threat   *roles.Threat
	ids      []roles.ID
	inherits bool // it has left out some that earlier entries keep
}

func (k *listing) consider(u *Update, h held) {
	summary := h.summary()
	if !k.threat.Endangers(summary) {
		return
	}
	kept := u.log.members.Vouches(summary)
	if kept && k.inherits {
		return
	}
	_, current := u.current().refCount(h.scope(), h.id)
	current = current || u.ground.Sweep.Stage == sweepCommits // which may bring it back
	switch {
	case current && kept:
		k.inherits = true
	case current:
		k.ids = append(k.ids, h.id)
	}
}

// listAll reads every commit. Its list is empty if c can void none.
//
// It makes each page as that fills. Growing one slice of all the ids would be a copy that
// the runtime cannot interrupt, and a garbage collection that met it would stop every write.
func (u *Update) listAll(c roles.Change) (keep roles.KeepList, inherits bool, err error) {
	var k listing
	if k.threat, err = u.log.members.Threat(c); k.threat != nil {
		if r := u.log.rejudging; r != nil && k.threat.Overlaps(r.by) {
			u.rejudger().finish() // or a commit that is about to come back would be missed
		}
		u.eachHeld(k.threat.Concerns, func(h held) {
			if k.consider(u, h); len(k.ids) == roles.IDsPerPage {
				keep.Add(k.ids)
				k.ids = k.ids[:0]
			}
		})
	}
	keep.Add(k.ids)
	return keep, k.inherits, err
}

// ErrOutdated means that the membership has moved on, and a change must be prepared again once the commits have been judged by it.
var ErrOutdated = errors.New("the membership has changed meanwhile")

// Preparation is Update.Change for a large room, in steps that do not hold up its writer:
//
//	Update.Prepare   from then on, the log adds the commits that arrive to the keep-list
//	List             beside the writer, lists and hashes those that were there before
//	Stage            in as many updates as it asks for
//	Sign
//
// The caller takes one step at a time, and at the end calls Close.
type Preparation struct {
	Staging
	change roles.Change

	self    *roles.Identity
	now     time.Time
	log     *roles.Log   // the writer's, which only it may use
	members *roles.State // at the start
	before  *Snapshot

	inherits bool    // as List has found
	arrivals listing // the writer's
}

// Prepare returns nil if Change would be quick.
func (u *Update) Prepare(c roles.Change) (*Preparation, error) {
	u.settle()
	threat, err := u.log.members.Threat(c)
	switch r := u.log.rejudging; {
	case threat == nil || u.small():
		return nil, err
	case r != nil && threat.Overlaps(r.by), r == nil && u.base.Rejudging():
		return nil, ErrOutdated
	}
	if err := u.drafter().mergeHeads(); err != nil {
		return nil, err
	}
	p := &Preparation{
		change: c, self: u.log.self, now: u.now, log: u.log.members, members: u.Members(), before: u.base.Retain(), arrivals: listing{threat: threat},
	}
	u.log.preparing = append(u.log.preparing, p)
	return p, nil
}

// Close ends a preparation, signed or not.
func (p *Preparation) Close() {
	p.Staging.Close()
	p.before.Release()
}

// List reads every commit. It first finds out whether the change is allowed.
func (p *Preparation) List(ctx context.Context) error {
	bare, err := p.self.SignEntry(p.members.Room, p.members.Heads, p.now.UnixMilli(), p.change, nil)
	if err == nil {
		err = p.members.Log().Add(bare)
	}
	if err != nil {
		return err
	}
	if failed := p.before.rehearse(ctx, p.now, p.members.Log(), func(u *Update) { p.list, p.inherits, err = u.listAll(p.change) }); failed != nil {
		return failed
	}
	return err
}

// Stage stores the next page of the keep-list, and reports whether there are more.
func (p *Preparation) Stage(u *Update) (more bool) {
	if late := p.arrivals.ids; len(late) >= roles.IDsPerPage {
		p.list.Add(late[:roles.IDsPerPage])
		p.arrivals.ids = late[roles.IDsPerPage:]
	}
	return p.Staging.Stage(u)
}

// Sign makes the change, or returns ErrOutdated.
func (p *Preparation) Sign(u *Update) (*roles.Entry, error) {
	if err := u.drafter().mergeHeads(); err != nil {
		return nil, err
	}
	u.settle()
	if p.log != u.log.members { // it has been loaded again
		return nil, ErrOutdated
	}
	if affected := u.Members().Affected(p.before.Members); affected != nil && p.arrivals.threat.Overlaps(affected) {
		return nil, ErrOutdated
	}
	p.noteArrivals(u)
	p.list.Add(p.arrivals.ids)
	p.Staging.Close()
	c := p.change
	c.Inherits = p.inherits || p.arrivals.inherits
	return u.sign(u.log.self, u.log.members.Heads(), c, p.list)
}

func (p *Preparation) noteArrivals(u *Update) {
	for _, h := range u.fresh {
		p.arrivals.consider(u, h)
	}
}

// followPreparations ends each update.
func (u *Update) followPreparations() {
	u.log.preparing = slices.DeleteFunc(u.log.preparing, func(p *Preparation) bool { return p.closed.Load() || p.log != u.log.members })
	for _, p := range u.log.preparing {
		p.noteArrivals(u)
	}
}
