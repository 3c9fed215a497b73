package secret

import (
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

// A value keeps the form in which it was written, whatever becomes of its row. One that was sealed stays sealed if the row turns
// public. One that was written before its row turned private is on every disk already, and is only kept from other members' views.

// OwnerOf returns the member named in a key, if its route has a place for one and that holds a member's id.
func OwnerOf(route routes.Route) (owner roles.Member, named bool) {
	if !roles.IsMemberID(route.Owner()) {
		return owner, false
	}
	return must(roles.ParseMember(route.Owner())), true
}

// Withholds reports whether a record has a value that is plainly not for this member. It does no cryptography, so Open may still fail on another.
func (k *Keyring) Withholds(table *routes.Table, rec state.Record) bool {
	switch {
	case IsSealed(rec.Value):
		return parse(rec.Value).wrappedFor(k.member) == nil
	case rec.Value == nil || !table.HasPrivateRows():
		return false
	}
	route := table.Resolve(rec.Key)
	if !route.Private() || rec.Writer == k.member {
		return false
	}
	owner, _ := OwnerOf(route)
	return owner != k.member
}

// Read returns a record's value as this member sees it. If there is one that it cannot read, it returns nil and true.
func (k *Keyring) Read(table *routes.Table, rec state.Record) (v value.Value, private bool) {
	if !k.Withholds(table, rec) {
		v = k.Open(rec.Key, rec.Value)
	}
	return v, v == nil && rec.Value != nil
}
