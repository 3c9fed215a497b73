package roles

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/worldnode/worldnode/routes"
)

// Erasing a prefix needs the right to erase every key that could lie under it, whether or not any does: the gate
// must give the same answer on every node, whatever each has stored. Those keys fall into a few classes that the
// table cannot tell apart, and the gate is run on the most demanding key of each.

// CheckPrefix refuses a prefix that could not be erased under any table.
func CheckPrefix(prefix string) error {
	switch {
	case prefix == "":
		return Invalid.Errorf(`the prefix is empty, which would erase every key; give one such as "world:objects:"`)
	case len(prefix) > MaxKeySize:
		return TooLarge.Errorf("the prefix %.40q… has %d bytes and the limit is %d; use a shorter one", prefix, len(prefix), MaxKeySize)
	case !utf8.ValidString(prefix):
		return Invalid.Errorf("the prefix %+q is not UTF-8 text", prefix)
	}
	return nil
}

// GatePrefix decides a commit that erases everything under prefix. The writer runs it, and so does every receiver.
func (p Policy) GatePrefix(w Writer, prefix string) error {
	stored, err := p.GateUnder(prefix, func(routes.Route) (Writer, error) { return w, nil })
	if err == nil && !stored {
		return Invalid.Errorf("only realtime keys can lie under %q, so nothing is stored there to erase", prefix)
	}
	return err
}

// GateUnder decides an erase of everything under prefix on both channels, and reports whether any key there could be
// stored. It asks for the writer route by route, since one may be the simulator of its map and not of the room.
func (p Policy) GateUnder(prefix string, writer func(routes.Route) (Writer, error)) (stored bool, err error) {
	if err := CheckPrefix(prefix); err != nil {
		return false, err
	}
	possible := false
	for _, c := range p.classesUnder(prefix) {
		if c.Row == nil && p.Table.RejectsUnrouted() || c.Authored && c.Author == "" {
			continue // nobody can write such a key
		}
		channel := c.Channel()
		if c.Movable() {
			channel = routes.Both
		}
		w, err := writer(c.Route)
		if err != nil {
			return false, err
		}
		if err := p.allowClass(w, c, channel); err != nil {
			return false, Forbidden.Errorf("erasing the prefix %q needs the right to erase every key that could lie under it: %w", prefix, err)
		}
		possible, stored = true, stored || channel&routes.Durable != 0
	}
	if !possible {
		if p.Table.Resolve(prefix).Row == nil && p.Table.RejectsUnrouted() {
			return false, Forbidden.Errorf("no key under %q matches a route, and this room rejects unrouted keys; check the prefix against the route table", prefix)
		}
		return false, Invalid.Errorf("%q needs its owner's member id after the author prefix, and that segment is empty", prefix)
	}
	return stored, nil
}

// class is the key stem alone or, if it is open, the longer keys that start with stem and with no longer text of the table.
type class struct {
	routes.Route
	stem string
	open bool
}

// wildcard stands for whatever follows the stem of an open class. No table and no member's id has a control
// character, so a key that ends in it matches no longer row, and names nobody in the segment that it ends.
const wildcard = "\x00"

// classesUnder returns classes that between them hold every key under prefix.
func (p Policy) classesUnder(prefix string) (classes []class) {
	stems := []string{prefix}
	for _, row := range p.Table.Rows() {
		for _, text := range append(row.Author, cmp.Or(row.Key, row.Prefix), row.MapScope) {
			if strings.HasPrefix(text, prefix) {
				stems = append(stems, text)
			}
		}
	}
	slices.Sort(stems)
	for _, stem := range slices.Compact(stems) {
		if len(stem) < MaxKeySize {
			classes = append(classes, class{p.Table.Resolve(stem + wildcard), stem, true})
		}
		classes = append(classes, class{p.Table.Resolve(stem), stem, false})
	}
	return classes
}

// allowClass runs the gate on the key of a class that w has the least right to.
func (p Policy) allowClass(w Writer, c class, channel routes.Channel) error {
	name, own, worst := c.stem, c.Route, c.Route
	var ownerFollows string // the text after which the class leaves the owner's id open
	if c.open {
		name += "…"
		if start, open := strings.CutSuffix(c.Person, wildcard); open {
			own.Person, worst.Person, ownerFollows = w.ID, otherID(start, w.ID), strings.TrimSuffix(c.stem, start)
		}
		if start, open := strings.CutSuffix(c.Author, wildcard); open {
			own.Author, ownerFollows = w.ID, strings.TrimSuffix(c.stem, start)
		}
	}
	_, err := p.allow(w, worst, name, channel)
	if err == nil || ownerFollows == "" {
		return err
	}
	if _, err := p.allow(w, own, name, channel); err != nil {
		return err
	}
	return Forbidden.Errorf("%q takes in keys that are not yours, which only a mod may erase; your own are under %q", name, ownerFollows+w.ID+":")
}

// Members' ids have one length, and their alphabet is in ASCII order, so they are one range of text.
var firstID, lastID = Member{}.String(), Member(bytes.Repeat([]byte{0xff}, len(Member{}))).String()

// otherID returns a member's id that is longer than start, begins with it and is not self. It returns "" if there is none.
func otherID(start, self string) string {
	missing := len(firstID) - len(start)
	if missing <= 0 {
		return ""
	}
	for _, id := range []string{max(firstID, start+strings.Repeat("1", missing)), min(lastID, start+strings.Repeat("z", missing))} {
		if id != self && strings.HasPrefix(id, start) && IsMemberID(id) {
			return id
		}
	}
	return ""
}
