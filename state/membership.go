package state

import "github.com/worldnode/worldnode/roles"

// AcceptEntry adds a membership entry from a peer. One that is held already is no error.
func (u *Update) AcceptEntry(e *roles.Entry) error {
	u.seal()
	return u.log.members.Add(e)
}

// Change signs a change to the membership as this member, and applies it. A
// change that can take a right away keeps the commits that were made under it.
func (u *Update) Change(c roles.Change) (*roles.Entry, error) {
	if c.Kind == roles.SetName {
		if err := u.Members().CheckRename(u.log.self.Member()); err != nil {
			return nil, err
		}
	}
	if err := u.mergeHeads(); err != nil {
		return nil, err
	}
	u.settle()
	keep, err := u.keepList(&c)
	if err != nil {
		return nil, err
	}
	return u.sign(u.log.members.Heads(), c, keep)
}

func (u *Update) sign(parents []roles.ID, c roles.Change, keep []roles.ID) (*roles.Entry, error) {
	e, err := u.log.self.SignEntry(u.log.members.Room(), parents, u.now.UnixMilli(), c, keep)
	if err != nil {
		return nil, err
	}
	return e, u.log.members.Add(e)
}

// keepList returns the current commits that c could otherwise turn void. It leaves out those that c can inherit, and has it do so.
func (u *Update) keepList(c *roles.Change) (keep []roles.ID, err error) {
	threat, err := u.log.members.Threat(*c)
	if threat == nil {
		return nil, err
	}
	u.eachHeld(threat.Concerns, func(h held) {
		if !threat.Endangers(h.summary()) {
			return
		}
		if _, current := u.refCount(h.scope(), h.id); !current {
			return
		}
		if u.log.members.Vouches(h.summary()) {
			c.Inherits = true
		} else {
			keep = append(keep, h.id)
		}
	})
	return keep, nil
}
