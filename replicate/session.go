package replicate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// One identity may be running on two computers. Each run of a room on a node is a
// session, and a member keeps its link to the session that began later. The earlier
// one waits on standby, on a stream that the member holds open, and calls again
// when that ends. A restart needs no rule of its own: it is just a later session.
//
// Each member decides for its own link, and nothing else follows from its word.
// So one that lies can make a node show a problem, but cannot cut it off from others.

// standbyWarnInterval keeps a member from filling the log by putting this node on standby again and again.
const standbyWarnInterval = time.Minute

// sessionAge is how a node names its session in a handshake. It gives an age
// and not a date, so that no two clocks need agree.
type sessionAge struct {
	_   struct{} `cbor:",toarray"`
	ID  uint64
	Age time.Duration
}

// session is a peer's, with its start on this node's monotonic clock.
type session struct {
	id    uint64
	began time.Time
}

func (m *Mesh) sessionAge() *sessionAge {
	return &sessionAge{ID: m.post.session, Age: time.Since(m.made)}
}

// session must be called as soon as the age has arrived.
func (a *sessionAge) session() session {
	if a == nil {
		return session{began: time.Now()}
	}
	return session{a.ID, time.Now().Add(-max(a.Age, 0))}
}

// displaces reports whether l is a live link to a later session of its peer than s. l may be nil.
func (l *link) displaces(s session) bool {
	return l != nil && l.tasks.ctx.Err() == nil && l.session.id != s.id && l.session.began.After(s.began)
}

// holdOnStandby returns once no later session of the caller is linked, and reports whether
// the caller was told of one. If not, it is still waiting for an answer to its hello.
func (m *Mesh) holdOnStandby(p *pipe, from roles.Member, s session) (told bool) {
	for l := m.linkTo(from); l.displaces(s); l = m.linkTo(from) {
		heard := l.pipe.heard.Load()
		if !sleep(m.tasks.ctx, beatInterval) {
			break
		}
		p.within(helloTimeout)
		// A link from before this machine slept can seem later than it is, so the other session must first show life.
		if told = told || l.pipe.heard.Load() != heard; told && p.send(verdict{Reason: roles.Taken}) != nil {
			break
		}
	}
	return told
}

// standby is the members that are linked to a later session of this node's identity.
type standby struct {
	mu     sync.Mutex
	at     map[roles.Member]int
	warned time.Time
}

func (s *standby) has(member roles.Member) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at[member] > 0
}

func displacedAt(member roles.Member) error {
	return roles.Taken.Errorf("this identity is also running on another computer, which started later, so member %s plays with that one; stop it there, or restart this node to play here", member)
}

// Displaced returns an error while a later session of this identity has this node's place with any member.
func (m *Mesh) Displaced() error {
	m.standby.mu.Lock()
	defer m.standby.mu.Unlock()
	for _, member := range slices.SortedFunc(maps.Keys(m.standby.at), roles.Member.Compare) {
		if m.linkTo(member) == nil { // its own call can overtake the end of the standby
			return displacedAt(member)
		}
	}
	return nil
}

// standBy takes over a stream on which a member has said that a later session has this
// node's place. That member is not dialled for as long as it goes on saying so.
func (m *Mesh) standBy(p *pipe, member roles.Member) {
	s := &m.standby
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.at) == 0 && time.Since(s.warned) > standbyWarnInterval {
		m.log.Warn("this node cannot play", "err", displacedAt(member))
		s.warned = time.Now()
	}
	s.at[member]++
	if !m.tasks.start(func() { m.awaitTurn(p, member) }) {
		p.abort()
	}
}

func (m *Mesh) awaitTurn(p *pipe, member roles.Member) {
	defer p.abort()
	defer context.AfterFunc(m.tasks.ctx, p.abort)()
	for err := error(nil); err == nil && m.welcome(member) && sleep(m.tasks.ctx, beatInterval/10); { // the pause bounds what a member can make this cost
		p.within(maxSilentBeats * beatInterval)
		err = p.receive(maxHello, new(verdict))
	}
	s := &m.standby
	s.mu.Lock()
	if s.at[member]--; s.at[member] == 0 {
		delete(s.at, member)
	}
	s.mu.Unlock()
	m.book.nudge(member)
	signal(m.dialNow)
}
