package keyspace

import (
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
)

// A value on a private row is sealed here on its way in, after the gate, and opened on its way to a view, with the keyring of that
// view's principal. So both stores, the network and the authority only ever have the envelope.
//
// To a member that cannot read a value, lists and watches show the key as having none. Get refuses it, so that an update
// does not take it for empty and write over it.

// seal returns a write as its key is to hold it.
func (s *Session) seal(k *key, w Write) (_ Write, err error) {
	switch private := k.route.Private(); {
	case secret.IsSealed(w.Value):
		return w, roles.Invalid.Errorf("the value for %q has the tag of a sealed value, which only a node may make; write the value itself", w.Key)
	case w.Value == nil && w.Add == nil:
		return w, nil
	case !private && w.Private:
		return w, roles.Forbidden.Errorf(`%q is not private in this room, so it was not written; an admin can give its row read = "author"`, w.Key)
	case !private:
		return w, nil
	case w.Add != nil:
		return w, roles.Invalid.Errorf("%q is private, and every member would see an amount that is added to it; set the new number, or use update", w.Key)
	}
	owner, err := k.owner()
	if err == nil {
		w.Value, err = s.Keyring().Seal(owner, w.Key, w.Value)
	}
	return w, err
}

// owner returns the member that a private key is for.
func (k *key) owner() (roles.Member, error) {
	owner, named := secret.OwnerOf(k.route)
	if !named {
		return owner, roles.Invalid.Errorf("%q is on a private row, and %.80q is not a member's id; put the id of its reader there", k.name, k.route.Owner())
	}
	return owner, nil
}

// Keyring returns that of the session's principal.
func (s *Session) Keyring() *secret.Keyring { return s.principal.Keyring() }

// Get returns the value of a key as the session's principal reads it. On a `both` row that is the durable value.
func (s *Session) Get(name string) (e event.Entry, found bool, err error) {
	rec, err := s.keys.settled(s.Map, name)
	if err != nil || rec.Value == nil {
		return e, false, err
	}
	members := s.keys.cfg.Members()
	e = entryOf(members, rec)
	e.Expires = rec.Expires
	if e.Value, _ = s.Keyring().Read(members.Table, rec); e.Value == nil {
		return event.Entry{}, false, roles.Forbidden.Errorf("%q has a private value from %s that is not sealed to you; only the member named in a key, and whoever wrote its value, can read it", name, e.Writer)
	}
	return e, true, nil
}

// Visible returns the changes that the session's principal is told of. A value that it cannot read comes as an erase if it
// replaces one that it could. Values stay sealed, so that no cryptography is done under the room's lock: Open finishes the job.
func (s *Session) Visible(changes []Change) []Change {
	table, keyring := s.keys.cfg.Members().Table, s.Keyring()
	var visible []Change // nil for as long as it would be all of them
	for i, c := range changes {
		hadNone := c.before == nil || keyring.Withholds(table, state.Record{Key: c.Key, Value: c.before, Writer: c.writerBefore})
		withheld := keyring.Withholds(table, state.Record{Key: c.Key, Value: c.Value, Writer: c.writer})
		skipped := hadNone && (withheld || c.Value == nil && c.before != nil)
		if visible == nil && (withheld || skipped) {
			visible = append(make([]Change, 0, len(changes)), changes[:i]...)
		}
		if withheld {
			c.Value, c.Version = nil, ""
		}
		if visible != nil && !skipped {
			visible = append(visible, c)
		}
	}
	if visible == nil {
		return changes
	}
	return visible
}

// Open opens the values among some changes, in place. One that was forged becomes an erase.
func Open(keyring *secret.Keyring, changes []event.Entry) {
	for i := range changes {
		if c := &changes[i]; secret.IsSealed(c.Value) {
			if c.Value = keyring.Open(c.Key, c.Value); c.Value == nil {
				c.Version = ""
			}
		}
	}
}

// Overwritten returns the news of a loss as the session's principal may read it.
func (s *Session) Overwritten(o state.Overwrite) event.Overwritten {
	members := s.keys.cfg.Members()
	lost, private := s.Keyring().Read(members.Table, state.Record{Key: o.Key, Value: o.Value, Writer: o.Of})
	return event.Overwritten{Map: o.Map, Key: o.Key, Value: lost, Private: private, By: members.IDOf(o.By)}
}
