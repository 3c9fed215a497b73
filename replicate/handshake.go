package replicate

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

const (
	// maxHandshakeEntries bounds the bytes of membership taken during one handshake.
	maxHandshakeEntries = 256 << 20
	// Two members that call each other at once keep the call made by the lower id.
	// A link older than this is not such a crossing: its peer has lost it.
	crossingWindow = 2 * time.Second
)

var errCrossed = roles.NotReady.Errorf("our calls crossed")

// accept deals with a stream whose hello names this room.
func (m *Mesh) accept(p *pipe, from roles.Member, h hello) {
	if h.Purpose >= forGossip && h.Purpose <= forBlobs {
		l := m.linkTo(from)
		if l == nil || l.id != h.Link || !l.tasks.run(func() { l.serveStream(p, h.Purpose) }) {
			p.abort()
		}
		return
	}
	defer context.AfterFunc(m.tasks.ctx, p.abort)()
	var err error
	switch {
	case h.Purpose == forLink:
		err = m.acceptLink(p, from, h)
	case h.Purpose == forJoin && h.Application != nil:
		err = m.acceptJoin(p, from, h)
	case h.Purpose == forCircuit && h.Application != nil:
		err = m.acceptGuest(p, from, h)
	default:
		err = roles.Protocol.Errorf("the member that answered does not know this kind of stream, and must upgrade")
	}
	if err != nil {
		m.log.Debug("turned a caller away", "peer", from.String(), "err", err)
		v := verdictOf(err)
		if info, known := m.h.Members().Members[from]; v.Reason == roles.Banned && known && info.Role == routes.None {
			v.Ban = info.Because.Raw
		}
		sendLast(p, v)
	}
}

func (m *Mesh) acceptLink(p *pipe, from roles.Member, h hello) error {
	theirs := h.Session.session()
	if members := m.h.Members(); members.Role(from) == routes.None && !members.Has(h.Because) {
		// Someone else may have admitted or unbanned it. It is told nothing meanwhile.
		if err := m.takeProof(p, from); roles.ReasonOf(err) == roles.Protocol {
			return roles.Protocol.Errorf("the member that answered runs an older worldnode, which cannot read your membership, and must upgrade")
		} else if err != nil { // a reason in it is about an entry, not about the caller
			return roles.Unreachable.Errorf("the entries that prove your membership were not accepted")
		}
	}
	switch info, known := m.h.Members().Members[from]; {
	case !known:
		return roles.ErrWithdrawn
	case info.Role == routes.None:
		return roles.ErrBanned
	}
	if m.holdOnStandby(p, from, theirs) {
		p.abort()
		return nil
	}
	l := m.newLink(p, from, theirs, h.Link, false)
	if l.moves = h.Moves; !m.register(l) {
		return errCrossed
	}
	l.learnAddrs(h.Addrs) // any sooner, and we might call it back
	if p.send(verdict{Addrs: m.own.Load().packed, Session: m.sessionAge()}) != nil {
		l.close()
	}
	l.serve()
	return nil
}

// takeProof pulls a stranger's entries. One that stalls only holds up other
// strangers' proofs, and the members that know them pass those on anyway.
func (m *Mesh) takeProof(p *pipe, from roles.Member) error {
	select {
	case m.net.proving <- struct{}{}:
		defer func() { <-m.net.proving }()
	default:
		return errors.New("too many strangers are proving themselves")
	}
	if err := p.send(verdict{Prove: true}); err != nil {
		return err
	}
	return pullEntries(p, func(pull *reconcile.EntryPull, entries []*roles.Entry) error {
		if err := m.storeEntries(m.tasks.ctx, from, entries); err != nil {
			return err
		}
		return pull.CheckPages(m.h.Members())
	})
}

func (m *Mesh) acceptJoin(p *pipe, from roles.Member, h hello) error {
	if err := m.h.Session.Admit(m.tasks.ctx, from, *h.Application); err != nil {
		return err
	}
	members := m.h.Members()
	if members.Role(from) == routes.None {
		return roles.Unreachable.Errorf("the admission was withdrawn at once; try again")
	}
	if err := p.send(verdict{}); err != nil {
		return err
	}
	if err := serveEntries(p, members); err != nil {
		return err
	}
	return p.Close()
}

// call dials a member and, if it is welcomed, serves the link until it ends.
func (m *Mesh) call(c roles.Contact) {
	l, err := m.dialLink(c)
	m.book.dialed(c.Member, errors.Is(err, roles.NotReady), err)
	signal(m.dialNow) // another dial may have been waiting for a turn
	signal(m.watchNow)
	if err != nil {
		m.log.Debug("no link to a member", "peer", c.Member.String(), "err", err)
		return
	}
	l.serve()
}

func (m *Mesh) dialLink(c roles.Contact) (*link, error) {
	c.Addrs = append(c.Addrs, m.net.foundAddrs(c.Member)...)
	conn, err := m.net.connect(m.tasks.ctx, c)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	linked := m.links[c.Member] != nil
	m.calling[c.Member] = !linked
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.calling, c.Member)
	}()
	if linked {
		return nil, errCrossed
	}
	return m.greetLink(conn, c.Member, 0)
}

// greetLink asks for a link on conn, in place of the link moves if that is not 0. The caller serves it.
func (m *Mesh) greetLink(conn network.Conn, member roles.Member, moves uint64) (*link, error) {
	h := hello{Purpose: forLink, Room: m.room, Link: rand.Uint64() | 1, Addrs: m.own.Load().packed, Moves: moves, Session: m.sessionAge()}
	if me, ok := m.h.Members().Members[m.net.self]; ok {
		h.Because = me.Because.ID
	}
	p, err := m.net.open(m.tasks.ctx, conn, h)
	if err != nil {
		return nil, reach.Broken(conn, err)
	}
	defer context.AfterFunc(m.tasks.ctx, p.abort)()
	v, err := m.awaitVerdict(p)
	if errors.Is(err, os.ErrDeadlineExceeded) && p.heard.Load() == 0 {
		_ = conn.Close() // or the next call would use this dead connection again
	}
	switch {
	case err != nil:
		err = reach.Broken(conn, err)
	case v.Reason == roles.Taken:
		m.standBy(p, member)
		return nil, displacedAt(member)
	case v.Reason != "":
		err = v.err()
		if v.Reason == roles.Banned || v.Reason == roles.Unauthorized || v.Reason == roles.Protocol && v.Newer {
			ban, _ := roles.ParseEntry(v.Ban)
			m.h.Session.Refused(member, err, ban)
		}
	default:
		l := m.newLink(p, member, v.Session.session(), h.Link, true)
		if l.moves = moves; m.register(l) {
			l.learnAddrs(v.Addrs)
			return l, nil
		}
		err = errCrossed
	}
	p.abort()
	return nil, err
}

func (m *Mesh) awaitVerdict(p *pipe) (v verdict, err error) {
	if err := p.receive(maxReply, &v); err != nil || !v.Prove {
		return v, err
	}
	if err := serveEntries(p, m.h.Members()); err != nil {
		return v, err
	}
	v = verdict{}
	return v, p.receive(maxReply, &v)
}

// register makes l the link to its peer, unless a later session has that place, or it has crossed a call that wins.
func (m *Mesh) register(l *link) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.links[l.peer]
	if m.leaving.Load() || old.displaces(l.session) {
		l.tasks.stop()
		return false
	}
	if lower := m.net.self.Compare(l.peer) < 0; l.dialed != lower {
		crossed := old != nil && old.session.id == l.session.id && old.dialed == lower && old.tasks.ctx.Err() == nil && time.Since(old.made) < crossingWindow
		if crossed || lower && m.calling[l.peer] {
			l.tasks.stop()
			return false
		}
	}
	l.previous, m.links[l.peer] = old, l
	return true
}

// pullEntries takes all of a peer's membership entries, during a handshake.
func pullEntries(p *pipe, store func(*reconcile.EntryPull, []*roles.Entry) error) error {
	var pull reconcile.EntryPull
	for size := 0; size < maxHandshakeEntries; {
		var r reconcile.Reply
		p.within(roundTimeout)
		if err := errors.Join(p.send(pull.Request), p.receive(maxReply, &r)); err != nil {
			return err
		}
		entries, err := pull.Step(r)
		if err == nil {
			err = store(&pull, entries)
		}
		if err != nil || r.Next == nil {
			return err
		}
		for _, record := range r.Records {
			size += len(record)
		}
	}
	return roles.TooLarge.Errorf("the room's membership is over %d MiB", maxHandshakeEntries>>20)
}

// serveEntries is the other side of pullEntries.
func serveEntries(p *pipe, members *roles.State) error {
	for {
		var req reconcile.EntriesRequest
		p.within(roundTimeout)
		if err := p.receive(maxRequest, &req); err != nil {
			return err
		}
		r, err := reconcile.AnswerEntries(members, req)
		if err == nil {
			err = p.send(r)
		}
		if err != nil || r.Next == nil {
			return err
		}
	}
}

func refuse(p *pipe, why error) { sendLast(p, verdictOf(why)) }

func sendLast(p *pipe, v verdict) {
	if p.within(helloTimeout); errors.Join(p.send(v), p.Close()) != nil {
		p.abort()
	}
}

// verdictOf keeps this node's own troubles, which can name its files, to itself.
func verdictOf(err error) verdict {
	if reason := roles.ReasonOf(err); reason != "" && reason != roles.DiskFull {
		return verdict{Reason: reason, Message: err.Error()}
	}
	return verdict{Reason: roles.Unreachable, Message: "the member that answered cannot do that just now; try again"}
}

// err returns a peer's refusal as an error that is safe to print.
func (v verdict) err() error {
	text := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, v.Message)
	reason := roles.Unreachable
	switch v.Reason {
	case roles.Unauthorized, roles.Protocol, roles.Invalid, roles.TooLarge, roles.NotReady, roles.NotFound,
		roles.InviteExpired, roles.InviteSpent, roles.InviteRevoked, roles.Banned:
		reason = v.Reason
	}
	return reason.Errorf("%.300s", cmp.Or(text, "the member that answered refused"))
}
