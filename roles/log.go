package roles

import (
	"errors"
	"slices"

	"github.com/worldnode/worldnode/routes"
)

// ErrUnknownHeads means that an entry or commit names entries that are not held yet.
var ErrUnknownHeads = errors.New("it names membership entries that this node has not received")

// Log is a room's membership: a DAG of signed entries. One goroutine at a time
// may use it; State gives the others something immutable to read.
type Log struct {
	nodes []*node // in order of arrival, so parents come first
	byID  map[ID]*node
	heads []ID // ascending

	people        map[Member]*person
	tables        []*node
	roomNames     []*node
	authorityRole []*node
	relays        []*node
	quotas        []*node
	failover      []*node
	checkpoints   []*node
	conflicts     []conflict
	firstReign    *reign
	reigns        []*reign // lowest first

	// Derived from the above, and dropped by every Add.
	today     *view
	state     *State
	standings map[standingKey][]standing
}

// node is an entry in its place. What it holds about its own past never
// changes, because that past cannot.
type node struct {
	*Entry
	index int
	past  view        // what its signer had seen, and what was void there
	seen  indexSet    // that, and the entry itself
	rank  routes.Role // the signer's role there
	need  routes.Role // the lowest role that could have made it there
	role  routes.Role // the role that it grants or sets
	reign *reign      // by which its signer was the owner there, or nil

	signer, subject *person
	successor       *person // who replaces the subject
	invite          *invite // the one that it makes, revokes or admits by
}

// person holds the entries by and about one key, each list in log order.
type person struct {
	id                          string
	signed                      []*node
	admits, roles, names, hosts []*node
	made                        []*invite
	reigns                      []*reign
	// doubted is set once an entry that decides its role is void in any view. It only saves work:
	// Log.spread checks again just the entries that relied on something doubted.
	doubted bool
}

type invite struct {
	entry            *node
	admits, revokers []*node
	// doubted is set once the invite or a revocation is void in any view.
	doubted bool
}

// NewLog starts a log from a room's first entry.
func NewLog(first *Entry) (*Log, error) {
	if first.Kind != Create {
		return nil, Invalid.Errorf("entry %s does not create a room", first.ID)
	}
	l := &Log{byID: map[ID]*node{}, people: map[Member]*person{}}
	owner := l.person(first.Signer)
	l.link(&node{Entry: first, rank: routes.Owner, need: routes.Owner, role: routes.Owner, signer: owner, subject: owner})
	return l, nil
}

// Room returns the room's ID.
func (l *Log) Room() ID { return l.nodes[0].ID }

// has reports whether the entry is held.
func (l *Log) has(id ID) bool { return l.byID[id] != nil }

// Heads returns the entries that no other follows. The caller must not modify them.
func (l *Log) Heads() []ID { return l.heads }

// Add takes an entry that was allowed at its parents, void today or not, and
// refuses any other without a trace. An entry already held is no error.
func (l *Log) Add(e *Entry) error { return l.add(e, true) }

// Restore is Add for an entry that Add has taken before.
func (l *Log) Restore(e *Entry) error { return l.add(e, false) }

func (l *Log) add(e *Entry, checkProof bool) error {
	switch {
	case l.has(e.ID):
		return nil
	case e.Room != l.Room():
		return Invalid.Errorf("entry %s belongs to another room", e.ID)
	case !e.Complete():
		return Invalid.Errorf("entry %s lacks pages of its keep-list", e.ID)
	}
	past, err := l.viewAt(e.Parents)
	if err != nil {
		return err
	}
	n := &node{Entry: e, past: past, role: e.Role, signer: l.people[e.Signer], subject: l.people[e.Member], successor: l.people[e.With]}
	if made := l.byID[e.Invite]; made != nil && made.Kind == Invite {
		n.invite, n.role = made.invite, made.Role
	}
	if e.Kind == Transfer {
		n.role = routes.Admin // for both members, whenever they are not the owner
	}
	n.rank, n.reign = past.role(n.signer), past.reignOf(n.signer)
	if n.need, err = past.permit(n, n.rank); err != nil {
		return err
	}
	if e.Kind == Admit && checkProof && !proofHolds(e.Proof, e.Room, n.invite.entry.Key, e.Member, e.hostOfJoiner()) {
		return Unauthorized.Errorf("the proof does not match the invite; ask for a new invite")
	}
	l.link(n)
	return nil
}

// link files an accepted entry under everything that it bears on.
func (l *Log) link(n *node) {
	n.index = len(l.nodes)
	n.seen = n.past.seen.with(n.index)
	switch n.Kind {
	case Create:
		n.subject.roles, n.subject.names = []*node{n}, []*node{n}
		l.tables, l.roomNames = []*node{n}, []*node{n}
		l.beginReign(n)
	case Invite:
		n.invite = &invite{entry: n}
		n.signer.made = append(n.signer.made, n.invite)
	case Revoke:
		l.linkRevocation(n, n.invite)
	case Admit:
		n.subject = l.person(n.Member)
		n.subject.admits = append(n.subject.admits, n)
		n.invite.admits = append(n.invite.admits, n)
	case SetRole, Replace:
		n.subject.roles = append(n.subject.roles, n)
	case Transfer:
		n.signer.roles, n.subject.roles = append(n.signer.roles, n), append(n.subject.roles, n)
		l.beginReign(n)
	case SetRoutes:
		l.tables = append(l.tables, n)
	case SetName:
		n.signer.names = append(n.signer.names, n)
	case SetRoomName:
		l.roomNames = append(l.roomNames, n)
	case SetAuthorityRole:
		l.authorityRole = append(l.authorityRole, n)
	case SetQuota:
		l.quotas = append(l.quotas, n)
	case SetRelays:
		l.relays = append(l.relays, n)
	case SetFailover:
		l.failover = append(l.failover, n)
	case Checkpoint:
		l.checkpoints = append(l.checkpoints, n)
	case MarkHost:
		n.subject.hosts = append(n.subject.hosts, n)
	}
	for _, inv := range n.invitesLost() {
		l.linkRevocation(n, inv)
	}
	if n.reign != nil && n.Kind != Transfer {
		n.reign.signed = append(n.reign.signed, n)
	}
	l.findConflicts(n)
	n.signer.signed = append(n.signer.signed, n)

	l.nodes = append(l.nodes, n)
	l.byID[n.ID] = n
	heads := slices.DeleteFunc(slices.Clone(l.heads), func(h ID) bool { return slices.Contains(n.Parents, h) })
	at, _ := slices.BinarySearchFunc(heads, n.ID, ID.Compare)
	l.heads = slices.Insert(heads, at, n.ID)
	l.today, l.state, l.standings = nil, nil, nil
}

// invitesLost returns the invites that a lowered member made or came in by,
// and could not make in its new role.
func (n *node) invitesLost() (lost []*invite) {
	lowered := n.subject
	if n.Kind == Transfer {
		lowered = n.signer
	} else if n.Kind != SetRole || n.SparesInvites || n.role >= n.past.role(lowered) {
		return nil
	}
	consider := func(by *node, inv *invite) {
		if n.past.seen.has(by.index) && inv.entry.need > n.role {
			lost = append(lost, inv)
		}
	}
	for _, inv := range lowered.made {
		consider(inv.entry, inv)
	}
	for _, admit := range lowered.admits {
		consider(admit, admit.invite)
	}
	return lost
}

func (l *Log) person(m Member) *person {
	if l.people[m] == nil {
		l.people[m] = &person{id: m.String()}
	}
	return l.people[m]
}

// viewAt returns the room as a node that held just these heads would see it.
func (l *Log) viewAt(heads []ID) (view, error) {
	var seen indexSet
	for _, id := range heads {
		n := l.byID[id]
		if n == nil {
			return view{}, ErrUnknownHeads
		}
		if len(heads) == 1 { // an entry conflicts with nothing in its own past
			return n.past.over(n.seen), nil
		}
		seen = seen.union(n.seen)
	}
	return l.resolve(seen), nil
}

func (l *Log) viewToday() view {
	if l.today == nil {
		v, _ := l.viewAt(l.heads) // a log holds its own heads
		l.today = &v
	}
	return *l.today
}
