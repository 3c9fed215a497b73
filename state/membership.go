package state

import "github.com/worldnode/worldnode/roles"

// AcceptEntry adds a membership entry from a peer. One that is held already is no error.
func (u *Update) AcceptEntry(e *roles.Entry) error {
	u.seal()
	return u.log.members.Add(e)
}

// Change signs a change to the membership as this member, and applies it. A
// change that can take a right away keeps the commits that were made under it.
// That reads every commit, so a running room goes through Prepare.
func (u *Update) Change(c roles.Change) (*roles.Entry, error) {
	if c.Kind == roles.SetName {
		if err := u.Members().CheckRename(u.Writer()); err != nil {
			return nil, err
		}
	}
	if err := u.drafter().mergeHeads(); err != nil {
		return nil, err
	}
	u.settle()
	keep, inherits, err := u.listAll(c)
	if err != nil {
		return nil, err
	}
	c.Inherits = inherits
	return u.sign(u.signer(), u.log.members.Heads(), c, keep)
}

func (u *Update) sign(signer *roles.Identity, parents []roles.ID, c roles.Change, keep roles.KeepList) (*roles.Entry, error) {
	e, err := signer.SignKeeping(u.log.members.Room(), parents, u.now.UnixMilli(), c, keep)
	if err != nil {
		return nil, err
	}
	return e, u.log.members.Add(e)
}
