package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/routes/spelling"
)

// Role is a member's rank. A greater Role has every right of a lesser one. The
// numbers are part of the encoded table and never change.
type Role uint8

// The roles, lowest first. None is the absence of a role.
const (
	None Role = iota
	ReadOnly
	Peer
	Mod
	Admin
	Owner
)

var roleNames = []string{"none", "read-only", "peer", "mod", "admin", "owner"}

// String returns the role's name as a route table spells it.
func (r Role) String() string {
	if r > Owner {
		return fmt.Sprintf("Role(%d)", uint8(r))
	}
	return roleNames[r]
}

// ParseRole reads a role's name in any letter case, ignoring spaces around it.
// It takes read_only, readonly and "read only" for read-only. A nil error comes
// with ReadOnly or above, never with None.
func ParseRole(s string) (Role, error) {
	name := fold(s)
	switch name {
	case "read_only", "readonly", "read only":
		return ReadOnly, nil
	}
	if i := slices.Index(roleNames, name); i > 0 {
		return Role(i), nil
	}
	return None, fmt.Errorf("unknown role %s%s; the roles are %s",
		quote(s), spelling.DidYouMean(s, roleNames[1:]), strings.Join(roleNames[1:], ", "))
}

// MarshalText returns the role's name.
func (r Role) MarshalText() ([]byte, error) {
	if r > Owner {
		return nil, fmt.Errorf("%v is not a role", r)
	}
	return []byte(r.String()), nil
}

// UnmarshalText reads what ParseRole reads, and also "none", so that every Role
// survives a round trip. Use ParseRole for a role that is to be granted.
func (r *Role) UnmarshalText(text []byte) error {
	if fold(string(text)) == None.String() {
		*r = None
		return nil
	}
	role, err := ParseRole(string(text))
	if err != nil {
		return err
	}
	*r = role
	return nil
}

// fold is the form in which names are compared.
func fold(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
