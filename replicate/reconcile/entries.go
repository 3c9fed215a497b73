package reconcile

import "github.com/worldnode/worldnode/roles"

// A keep-list longer than freePages is fetched only for a signer that may have a right to one.
const freePages = 8

// EntryPull is the first stage of a Pull, which a handshake also runs alone. It puts
// membership entries together from a peer's records. The zero value asks for all.
type EntryPull struct {
	Request EntriesRequest // the next to send
	partial *roles.Entry   // one that still lacks pages
}

// Step takes the reply to p.Request, and returns the entries that it completes.
func (p *EntryPull) Step(r Reply) (entries []*roles.Entry, err error) {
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
		return entries, ErrBadReply
	}
	if r.Next != nil {
		p.Request.From = *r.Next
	}
	return entries, nil
}

// CheckPages refuses to go on with a long keep-list that no moderator has signed.
// The entries that came before it must be in members.
func (p *EntryPull) CheckPages(members *roles.State) error {
	if p != nil && p.partial != nil && len(p.partial.Pages) >= freePages && !members.EverModerated(p.partial.Signer) {
		return roles.Forbidden.Errorf("entry %s has a keep-list, and its signer has never been a moderator", p.partial.ID)
	}
	return nil
}
