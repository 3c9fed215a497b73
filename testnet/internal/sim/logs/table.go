package logs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// table is a route table as the model reads it. No prefix lies under another.
type table struct {
	rows           []row
	defaultRole    routes.Role
	rejectUnrouted bool
}

type row struct {
	prefix                               string
	role                                 routes.Role
	inMap, authored, authority, realtime bool
}

var firstTable = table{defaultRole: routes.Peer, rows: []row{
	{prefix: "note:", role: routes.Peer},
	{prefix: "tile:", inMap: true},
	{prefix: "obj:", role: routes.Peer, inMap: true, authored: true},
	{prefix: "sign:", role: routes.Mod, inMap: true},
	{prefix: "bot:", role: routes.Admin, authority: true},
	{prefix: "rule:", role: routes.Admin},
}}

// place is a key in a map, or in "" if it is room-wide.
type place struct{ mapID, key string }

func (t *table) row(key string) (r row, routed bool) {
	for _, r := range t.rows {
		if strings.HasPrefix(key, r.prefix) {
			return r, true
		}
	}
	return row{}, false
}

// fits is the gate's first rule: whether a durable value can lie at p.
func (t *table) fits(p place) bool {
	r, routed := t.row(p.key)
	return (routed || !t.rejectUnrouted) && !r.realtime && r.inMap == (p.mapID != "")
}

// standing is all that the gate goes by.
type standing struct {
	table *table
	role  routes.Role
	// authorityRole passes authority rows. It is Owner for a writer that knows
	// that it is not the simulator.
	authorityRole routes.Role
}

// allows is the gate, for a durable write.
func (s standing) allows(writer *replica, p place) bool {
	r, _ := s.table.row(p.key)
	need := r.role
	if need == routes.None {
		need = s.table.defaultRole
	}
	if r.authored {
		author := strings.Split(p.key, ":")[1]
		if author == "" || author != writer.peerID && s.role < routes.Mod {
			return false
		}
	}
	return s.table.fits(p) && (s.role >= need || r.authority && s.role >= s.authorityRole)
}

func (s standing) allowsAll(c *commit) bool {
	return !slices.ContainsFunc(c.writes, func(r write) bool { return !s.allows(c.writer, r.place) })
}

func (t *table) toml() string {
	text := fmt.Sprintf("default_role = %q\nunrouted = %q\n", t.defaultRole, when(t.rejectUnrouted, "reject", "realtime"))
	for _, r := range t.rows {
		text += fmt.Sprintf("[[route]]\nprefix = %q\nchannel = %q\nrole = %q\nmap_scope = %q\nauthor = [%s]\nauthority = %t\n",
			r.prefix, when(r.realtime, "realtime", "durable"), when(r.role == routes.None, "", r.role.String()),
			when(r.inMap, r.prefix, ""), when(r.authored, `"`+r.prefix+`"`, ""), r.authority)
	}
	return text
}

func (t *table) String() string {
	text := "default=" + t.defaultRole.String() + when(t.rejectUnrouted, ",reject", "")
	for _, r := range t.rows {
		text += " " + r.prefix + when(r.role == routes.None, "default", r.role.String()) + when(r.inMap, ",map", "") +
			when(r.authored, ",author", "") + when(r.authority, ",authority", "") + when(r.realtime, ",realtime", "")
	}
	return text
}

func when[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// vary returns t with one thing changed, mostly on a row that is in use.
func (w *world) vary(t table) table {
	t.rows = slices.Clone(t.rows)
	key := sim.Pick(w.Random, w.keys...)
	r := &t.rows[max(0, slices.IndexFunc(t.rows, func(r row) bool { return strings.HasPrefix(key, r.prefix) }))]
	switch w.Random.IntN(14) {
	case 0:
		r.inMap = !r.inMap
	case 1:
		r.authored = !r.authored
	case 2:
		r.authority = !r.authority && r.role != routes.None
	case 3:
		r.realtime = !r.realtime
	case 4:
		t.defaultRole = sim.Pick(w.Random, routes.Peer, routes.Mod)
	case 5:
		t.rejectUnrouted = !t.rejectUnrouted
	case 6:
		return firstTable
	default:
		r.role = sim.Pick(w.Random, routes.Peer, routes.Mod, routes.Admin, routes.Owner)
	}
	return t
}

func (w *world) anyKey() string {
	prefix := sim.Pick(w.Random, "note:", "note:", "tile:", "obj:", "obj:", "sign:", "sign:", "bot:", "bot:", "rule:", "unrouted:")
	if prefix == "obj:" {
		return prefix + sim.Pick(w.Random, w.replicas...).peerID + ":1"
	}
	return prefix + sim.Pick(w.Random, "1", "2")
}
