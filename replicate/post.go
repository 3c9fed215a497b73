package replicate

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// absentBeats is how long letters wait for a member whose link has ended to come back.
const absentBeats = 4

// post is a room's letters that are under way.
type post struct {
	session uint64

	mu    sync.Mutex
	asked uint64
	desks map[roles.Member]*desk
}

// desk is all that is under way with one member.
type desk struct {
	mailbox
	open   map[uint64]*question
	absent int // beats without a link
}

type question struct {
	timer *time.Timer
	done  func(rpc.Response, error)
}

func newPost() *post {
	return &post{session: rand.Uint64() | 1, asked: rand.Uint64() >> 1, desks: map[roles.Member]*desk{}}
}

// desk needs p.mu.
func (p *post) desk(m roles.Member) *desk {
	if p.desks[m] == nil {
		p.desks[m] = &desk{open: map[uint64]*question{}}
	}
	return p.desks[m]
}

// Ask sends a letter, and never blocks. Unless it returns an error, done is
// called once, from another goroutine, by the time that the Mesh has closed.
func (m *Mesh) Call(to roles.Member, letter rpc.Request, timeout time.Duration, done func(rpc.Response, error)) error {
	p := m.post
	p.mu.Lock()
	p.asked++
	id := p.asked
	raw, err := cbor.Marshal(envelope{ID: id, Letter: &letter})
	if err == nil && (m.tasks.ctx.Err() != nil || !p.desk(to).put(raw)) {
		err = rpc.ErrNoAnswer
	}
	if err == nil {
		p.desk(to).open[id] = &question{done: done, timer: time.AfterFunc(timeout, func() {
			m.tasks.run(func() { p.answer(to, id, rpc.Response{}, rpc.ErrNoAnswer) })
		})}
	}
	p.mu.Unlock()
	m.wakePost(to)
	return err
}

// respond never blocks.
func (m *Mesh) respond(to roles.Member, id uint64, r rpc.Response, err error) {
	e := envelope{ID: id, Response: &r}
	if err != nil {
		refusal := verdictOf(err)
		e.Response, e.Refusal = nil, &refusal
	}
	if raw, err := cbor.Marshal(e); err == nil {
		m.post.mu.Lock()
		m.post.desk(to).put(raw)
		m.post.mu.Unlock()
		m.wakePost(to)
	}
}

func (m *Mesh) wakePost(to roles.Member) {
	if l := m.linkTo(to); l != nil {
		signal(l.postWake)
	}
}

func (p *post) answer(from roles.Member, id uint64, r rpc.Response, err error) {
	p.mu.Lock()
	q := p.desk(from).open[id]
	delete(p.desk(from).open, id)
	p.mu.Unlock()
	if q != nil {
		q.timer.Stop()
		q.done(r, err)
	}
}

// expire counts a beat, and gives up on the members that have been away too long.
func (p *post) expire(linked func(roles.Member) bool) {
	p.abandon(func(m roles.Member, d *desk) bool {
		if d.absent++; len(d.queue)+len(d.open) == 0 || linked(m) {
			d.absent = 0
		}
		return d.absent > absentBeats
	})
}

// abandon drops the letters to some members. What has come from them stays
// counted, so that nothing they send again is taken twice.
func (p *post) abandon(which func(roles.Member, *desk) bool) {
	var lost []*question
	p.mu.Lock()
	for m, d := range p.desks {
		if which(m, d) {
			d.drop(uint64(len(d.queue)))
			for _, q := range d.open {
				lost = append(lost, q)
			}
			clear(d.open)
		}
	}
	p.mu.Unlock()
	for _, q := range lost {
		q.timer.Stop()
		q.done(rpc.Response{}, rpc.ErrNoAnswer)
	}
}

// envelope carries a letter, or what comes back under the same id.
type envelope struct {
	ID       uint64        `cbor:"1,keyasint"`
	Letter   *rpc.Request  `cbor:"2,keyasint,omitempty"`
	Response *rpc.Response `cbor:"3,keyasint,omitempty"`
	Refusal  *verdict      `cbor:"4,keyasint,omitempty"`
}
