package roles

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/worldnode/worldnode/routes"
)

// Limits on names, in bytes.
const (
	MaxKeySize = 512
	MaxMapSize = 128
)

// Policy is the part of a room that the gate goes by.
type Policy struct {
	Table         *routes.Table
	AuthorityRole routes.Role
}

// Writer is who the gate is asked about.
type Writer struct {
	ID   string
	Role routes.Role
	// Simulator lets the writer pass authority rows and personal ones. Nobody can prove afterwards
	// who was elected, so a receiver always sets it.
	Simulator bool
}

// Grant is the rule by which a receiver lets a write pass. Writes with equal grants stand or
// fall together when rights change.
type Grant struct {
	row  *routes.Row
	need routes.Role
}

// Gate decides a write or an erase of key in the map mapID ("" for none), on
// one channel or on both. The writer runs it, and so does every receiver.
func (p Policy) Gate(w Writer, mapID, key string, channel routes.Channel) (Grant, error) {
	if err := CheckKey(key); err != nil {
		return Grant{}, err
	}
	r := p.Table.Resolve(key)
	if err := p.fit(r, mapID, key, channel); err != nil {
		return Grant{}, err
	}
	return p.allow(w, r, key, channel)
}

// allow is the part of the gate that goes by the writer. It uses key only in its errors.
func (p Policy) allow(w Writer, r routes.Route, key string, channel routes.Channel) (Grant, error) {
	if r.Authored && r.Author == "" {
		return Grant{}, Invalid.Errorf("%q needs its owner's member id after the author prefix, and that segment is empty", key)
	}
	// need is what this writer needs, and least what a receiver asks for, who takes every writer for the simulator.
	need := p.need(r, channel)
	least := need
	if r.Row != nil && r.Row.Authority {
		least = min(need, p.AuthorityRole)
	}
	if w.Simulator {
		need = least
	}
	if w.Role < need {
		return Grant{}, Forbidden.Errorf("writing %q needs the role %s, and yours is %s", key, need, w.Role)
	}
	if r.Authored && r.Author != w.ID {
		if least = max(least, routes.Mod); w.Role < routes.Mod {
			return Grant{}, Forbidden.Errorf("%q belongs to %q; only its owner or a mod may write it, and your id is %s", key, r.Author, w.ID)
		}
	}
	if r.Person != w.ID && IsMemberID(r.Person) {
		least = max(least, min(routes.Mod, p.AuthorityRole))
		if w.Role < least || !w.Simulator && w.Role < routes.Mod {
			return Grant{}, Forbidden.Errorf("%q belongs to %s; only that member, the simulator or a mod may write it, and your id is %s", key, r.Person, w.ID)
		}
	}
	return Grant{r.Row, least}, nil
}

// Need returns the lowest role that may write key on the channel, authorship aside.
func (p Policy) Need(key string, channel routes.Channel) routes.Role {
	return p.need(p.Table.Resolve(key), channel)
}

// Shows reports whether a durable value stored under key in mapID fits the
// table. One that does not is hidden until the table changes back.
func (p Policy) Shows(mapID, key string) bool {
	return p.fit(p.Table.Resolve(key), mapID, key, routes.Durable) == nil
}

func (p Policy) fit(r routes.Route, mapID, key string, channel routes.Channel) error {
	switch {
	case r.Row == nil && p.Table.RejectsUnrouted():
		return Forbidden.Errorf("%q matches no route, and this room rejects unrouted keys; add a row for it to the route table", key)
	case r.MapScoped && mapID == "":
		return Invalid.Errorf("%q lives in a map, and the write names none", key)
	case !r.MapScoped && mapID != "":
		return Invalid.Errorf("%q is room-wide, and the write names a map", key)
	case channel&^r.Channel() != 0 && !r.Movable():
		return Invalid.Errorf("%q is on a realtime row, so it cannot be stored; give the row promotable = true to allow that", key)
	}
	return nil
}

func (p Policy) need(r routes.Route, channel routes.Channel) routes.Role {
	need := routes.None
	if r.Row != nil {
		need = r.Row.Role
	}
	if (channel|r.Channel())&routes.Durable == 0 {
		return max(need, routes.ReadOnly)
	}
	if need == routes.None {
		need = p.Table.DefaultRole()
	}
	return max(need, routes.Peer) // read-only members write nothing durable
}

// CheckKey refuses a key that no table could route.
func CheckKey(key string) error {
	switch {
	case key == "":
		return Invalid.Errorf("the key is empty")
	case len(key) > MaxKeySize:
		return TooLarge.Errorf("the key %.40q… has %d bytes and the limit is %d; use a shorter one", key, len(key), MaxKeySize)
	case !utf8.ValidString(key):
		return Invalid.Errorf("the key %+q is not UTF-8 text", key)
	}
	return nil
}

// CheckMap refuses a map id that is empty, too long or not plain text.
func CheckMap(id string) error {
	switch {
	case id == "":
		return Invalid.Errorf("the map id is empty; the first map is called \"default\"")
	case len(id) > MaxMapSize:
		return TooLarge.Errorf("the map id %.40q… has %d bytes and the limit is %d; use a shorter one", id, len(id), MaxMapSize)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return Invalid.Errorf("the map id %+q holds control characters or is not UTF-8 text", id)
	}
	return nil
}
