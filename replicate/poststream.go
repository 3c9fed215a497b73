package replicate

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// A link's post stream carries stances and letters. It is apart from the link's
// own stream, and its writer takes no lock of the Replica's, so that neither a
// large frame nor a busy room makes an authority seem dead.

const (
	maxPacket = 4 << 20
	// maxQuerying bounds the collision queries that one member has this node working on.
	maxQuerying = 4
)

// packet is a message on a post stream. One with no news is a pulse.
type packet struct {
	Stance *election.State `cbor:"1,keyasint,omitempty"`
	Clock  int64           `cbor:"2,keyasint,omitempty"` // with a stance
	Mail   *mail           `cbor:"3,keyasint,omitempty"`
}

// Declare sends every member this node's stance, now and on each new link. It never blocks.
func (m *Mesh) Declare(s *election.State) {
	m.stance.Store(s)
	for _, l := range m.allLinks() {
		signal(l.postWake)
	}
}

func (l *link) openPost() {
	p, err := l.open(forPost)
	if err != nil {
		l.close()
		return
	}
	defer context.AfterFunc(l.tasks.ctx, p.abort)()
	l.servePost(p)
}

func (l *link) servePost(p *pipe) {
	defer l.close()
	defer p.abort()
	if !l.postPipe.CompareAndSwap(nil, p) {
		return
	}
	_ = p.SetDeadline(time.Time{})
	l.tasks.start(func() { l.writePost(p) })
	err := l.readPost(p)
	l.mesh.log.Debug("a post stream ended", "peer", l.peer.String(), "err", err)
}

func (l *link) writePost(p *pipe) {
	defer l.close()
	m := l.mesh
	pulse := time.NewTimer(0)
	defer pulse.Stop()
	var declared *election.State
	var inOffice bool
	for next := uint64(0); ; {
		var out packet
		due := false
		select {
		case <-l.tasks.ctx.Done():
			return
		case <-l.postWake:
		case <-pulse.C:
			due = true
		}
		m.post.mu.Lock()
		d := m.post.desk(l.peer)
		owed := d.owed > 0
		mail, more := d.next(m.post.session, next)
		m.post.mu.Unlock()
		if next = mail.First + uint64(len(mail.Envelopes)); owed || len(mail.Envelopes) > 0 {
			out.Mail = &mail
		}
		if more {
			signal(l.postWake)
		}
		if s := m.stance.Load(); s != declared { // read after the letters, so it is never the older
			declared, inOffice, out.Stance, out.Clock = s, s.Leads(m.net.self), s, m.h.Election.Clock()
		}
		if out == (packet{}) && !due {
			continue
		}
		if !m.welcome(l.peer) || p.send(out) != nil {
			return
		}
		if inOffice {
			pulse.Reset(election.PulseInterval)
		}
	}
}

func (l *link) readPost(p *pipe) error {
	m := l.mesh
	var claims []election.Claim
	for {
		var in packet
		if err := l.receive(p, RPCClass, maxPacket, &in); err != nil {
			return err
		}
		if in.Stance != nil {
			if err := in.Stance.Check(); err != nil {
				return err
			}
			l.charge(RPCClass, time.Duration(changedClaims(claims, in.Stance.Claims))*claimCost)
			claims = in.Stance.Claims
			m.h.Election.Hear(l.peer, *in.Stance, in.Clock)
			if !l.stood.Swap(true) {
				signal(m.watchNow)
			}
		}
		if in.Mail == nil {
			continue
		}
		m.post.mu.Lock()
		d := m.post.desk(l.peer)
		fresh := d.take(m.post.session, *in.Mail)
		if d.owed >= receiptSize {
			signal(l.postWake)
		}
		m.post.mu.Unlock()
		for _, raw := range fresh {
			var e envelope
			l.pace(RPCClass)
			l.charge(RPCClass, letterCost+time.Duration(len(raw))*letterByteCost)
			if err := l.decode(RPCClass, raw, &e); err != nil {
				return err
			}
			l.deliver(e)
		}
	}
}

// changedClaims returns at least the number of claims that are in one list and not in the other.
func changedClaims(before, after []election.Claim) int {
	gone := make(map[election.Claim]bool, len(before))
	for _, c := range before {
		gone[c] = true
	}
	for _, c := range after {
		delete(gone, c)
	}
	return max(len(after)-len(before), 0) + 2*len(gone)
}

func (l *link) deliver(e envelope) {
	m, from := l.mesh, l.peer
	respond := func(r rpc.Response, err error) { m.respond(from, e.ID, r, err) }
	switch {
	case e.Response != nil:
		m.post.answer(from, e.ID, *e.Response, nil)
	case e.Refusal != nil:
		m.post.answer(from, e.ID, rpc.Response{}, e.Refusal.err())
	case e.Letter == nil:
	case e.Letter.Ping:
		respond(rpc.Response{Time: m.h.Election.Clock()}, nil)
	case e.Letter.Message != nil:
		m.h.RPC.Deliver(from, *e.Letter.Message, respond)
	case e.Letter.Digest:
		m.h.RPC.Digest(from, respond)
	case e.Letter.Queries == nil:
		respond(rpc.Response{}, roles.Protocol.Errorf("the member does not know this kind of letter, and must upgrade"))
	case l.querying.Add(1) > maxQuerying || m.shares.pause(from, queryLane) > 0:
		l.querying.Add(-1)
		respond(rpc.Response{}, roles.NotReady.Errorf("the authority is busy with this node's earlier queries"))
	default:
		l.tasks.start(func() {
			defer l.querying.Add(-1)
			defer m.Charge(from, queryLane, time.Now())
			answers, err := m.h.RPC.Collide(l.tasks.ctx, *e.Letter.Queries)
			respond(rpc.Response{Answers: answers}, err)
		})
	}
}
