package engine

import (
	"errors"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
)

// This file is both ends of the commit queue: other members' commits going in, and every stored group coming out.

// Store queues the membership entries and the verified commits that a pull has brought. Commits that are not valid are no error.
func (e *Engine) Store(entries []*roles.Entry, commits []*state.Commit, done func(error)) {
	in := e.newIntake(commits)
	e.Commits.Add(&commitq.Job{Size: SizeOf(commits), Unfinished: in.unfinished, Done: done, Apply: func(u *state.Update) error {
		for ; len(entries) > 0; entries = entries[1:] {
			if err := u.AcceptEntry(entries[0]); err != nil {
				return err
			}
		}
		return in.accept(u)
	}})
}

// StoreReady is Store for a pull that is still under way. It gives back the commits that are premature, for a reconcile.HoldBack.
func (e *Engine) StoreReady(commits []*state.Commit, done func(premature []*state.Commit, err error)) {
	e.storeReady(commits, func(in *intake, err error) { done(in.premature, err) })
}

// StoreGossip is Store for the commits that a member has gossiped. span has their numbers, or is zero if some could not be read.
// One that is premature counts as lost, so a pull brings it along with what it follows.
func (e *Engine) StoreGossip(from roles.Member, commits []*state.Commit, span causal.Span, done func(error)) {
	e.storeReady(commits, func(in *intake, err error) {
		if err == nil && !in.early && len(in.premature) == 0 && span != (causal.Span{}) { // none of them has to come again
			e.catchUp.judged(from, span)
		}
		done(err)
	})
}

func (e *Engine) storeReady(commits []*state.Commit, done func(*intake, error)) {
	in := e.newIntake(commits)
	in.onlyReady = true
	e.Commits.Add(&commitq.Job{Size: SizeOf(commits), Apply: in.accept, Unfinished: in.unfinished, Done: func(err error) { done(in, err) }})
}

// SizeOf returns the bytes of some commits.
func SizeOf(commits []*state.Commit) (size int) {
	for _, c := range commits {
		size += c.Size()
	}
	return size
}

// intake is other members' commits on their way into the log, which may take several updates.
type intake struct {
	engine    *Engine
	left      []*state.Commit
	firstSync bool
	early     bool  // some commit has come ahead of its membership entries
	deferred  error // why one was left for later: lack of space, or a quota

	onlyReady bool // it leaves out the commits that are premature, as in cells.Premature
	premature []*state.Commit
}

func (e *Engine) newIntake(commits []*state.Commit) *intake {
	return &intake{engine: e, left: commits, firstSync: !e.Presence.FirstSync.Done()}
}

func (in *intake) unfinished() bool { return len(in.left) > 0 }

// accept runs without the lock. It returns an error only at the end, and only if a commit was deferred.
func (in *intake) accept(u *state.Update) error {
	u.Expect(in.left)
	for i, c := range in.left {
		if i > 0 && u.Overtime() {
			in.left = in.left[i:]
			return nil
		}
		if in.onlyReady && cells.Premature(u, c) {
			in.premature = append(in.premature, c)
		} else if err := u.Accept(c, in.firstSync); err != nil {
			in.refuse(c, err)
		}
	}
	in.left = nil
	return in.deferred
}

func (in *intake) refuse(c *state.Commit, err error) {
	e := in.engine
	if errors.Is(err, roles.DiskFull) || errors.Is(err, state.ErrOverQuota) && in.deferred == nil {
		in.deferred = err
	}
	e.cfg.Logger.Debug("a commit was not accepted", "err", err)
	if errors.Is(err, roles.ErrUnknownHeads) {
		in.early = true
		return
	}
	first := c.First()
	e.Keys.Refusals.Note(e.cfg.Now(), first.Map, first.Key, e.Presence.IDOf(first.Writer), err)
}

// Signed takes the commits that Group.Write hands out ahead of its sync.
func (e *Engine) Signed(commits [][]byte) { e.outbox.add(commits) }

// Stored takes a group whose Write has returned.
func (e *Engine) Stored(g *commitq.Group) { g.Finish(storedGroup{e}) }

// storedGroup is an engine as its commit queue sees it.
type storedGroup struct{ *Engine }

func (e storedGroup) MembersStored(members *roles.State) {
	before := e.Presence.Members()
	if members == before {
		return
	}
	e.Presence.SetMembers(members)
	e.outbox.changed = true
	e.upkeep.wrote()
	newTable := !members.Table.Equal(before.Table)
	if newTable {
		e.Keys.TableChanged(before.Table)
		e.Keys.StoreStranded()
	}
	e.Realtime.SetMembers(e.cfg.Now(), members)
	e.Leadership.Elections.SetMembers(members)
	defer e.reviewOwnGuests()                // once they have been told of their roles
	if e.Views.Empty() && !e.cfg.Dedicated { // a host logs the news
		return
	}
	for _, m := range slices.SortedFunc(maps.Keys(before.Members), roles.Member.Compare) {
		if was := before.Members[m]; members.Role(m) != was.Role {
			e.announce(event.RoleChanged{Member: was.ID, Role: members.Role(m)})
		}
	}
	if newTable || members.AuthorityRole != before.AuthorityRole {
		e.announce(event.RoutesChanged{Room: e.place.ID})
	}
	if newTable { // any value may have been hidden or shown
		for v := range e.Views.All() {
			v.ForgetFar()
			v.Events.Invalidate()
		}
	}
}

func (e storedGroup) KeysStored(out state.Outcome, unsent [][]byte) {
	if out.Repaired { // whatever was read from the damaged store is read again
		e.outbox.changed, e.out.Rescan = true, true
		for v := range e.Views.All() {
			v.ForgetFar()
			v.Events.Abandon()
		}
	}
	e.reload(out)
	e.Keys.ShowRealtime()
	for _, changes := range out.Changes {
		e.Keys.ShowDurable(changes)
	}
	e.Keys.ShowPrefixErases(out.Prefixes)
	e.outbox.add(unsent)
	e.catchUp.Wrote(e.outbox.numbered)
	if len(out.Written) > 0 {
		e.upkeep.wrote()
	}
	e.expirer.Expiry = out.Expiry
	e.outbox.changed = e.Chores.stored(out) || e.outbox.changed
	e.gaps.noteDeferred(out.Gaps)
	if out.SetAside || len(out.Overwritten) > 0 {
		e.Keys.Overwrites.Note(e.cfg.Now(), out.Overwritten)
		e.upkeep.untold = true
		e.tellLosses()
	}
}

// reload has views take new snapshots where a group has changed more keys than it lists.
func (e storedGroup) reload(out state.Outcome) {
	if !out.Reload && len(out.ReloadMaps) == 0 {
		return
	}
	e.out.Rescan = true
	for v := range e.Views.All() {
		if out.Reload || slices.Contains(out.ReloadMaps, v.Map) {
			v.ForgetFar()
			v.Events.Invalidate()
		}
	}
}
