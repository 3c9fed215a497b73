package session

import (
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

// One identity may be running on two computers. Each run of a room on a node is an
// incarnation, and a member keeps its link to the one that began later. The earlier
// one waits on standby, on a stream that the member holds open, and calls again
// when that ends. A restart needs no rule of its own: it is just a later incarnation.
//
// Each member decides for its own link, and nothing else follows from its word.
// So one that lies can make a node show a problem, but cannot cut it off from others.

// standbyWarnInterval keeps a member from filling the log by putting this node on standby again and again.
const standbyWarnInterval = time.Minute

// incarnation is a peer's, with its start on this node's monotonic clock.
type incarnation struct {
	id    uint64
	began time.Time
}

// incarnationOf must be called as soon as the age has arrived.
func incarnationOf(w *wire.Incarnation) incarnation {
	if w == nil {
		return incarnation{began: time.Now()}
	}
	return incarnation{w.ID, time.Now().Add(-max(w.Age, 0))}
}

func (m *Manager) incarnation() *wire.Incarnation {
	return &wire.Incarnation{ID: m.cfg.Room.Incarnation, Age: time.Since(m.cfg.Room.Started)}
}

// displaces reports whether s is live, and with a later incarnation of its peer than other. s may be nil.
func (s *Session) displaces(other incarnation) bool {
	return s != nil && s.Link.Tasks.Ctx.Err() == nil && s.theirs.id != other.id && s.theirs.began.After(other.began)
}

// holdOnStandby returns once no later incarnation of the caller is linked, and reports whether
// the caller was told of one. If not, it is still waiting for an answer to its hello.
func (m *Manager) holdOnStandby(stream *wire.Stream, from roles.Member, caller incarnation) (told bool) {
	for s := m.With(from); s.displaces(caller); s = m.With(from) {
		heard := s.Link.Control.Heard.Load()
		if pause.For(m.cfg.Room.Tasks.Ctx, link.BeatInterval) != nil {
			break
		}
		stream.Within(wire.HelloTimeout)
		// A link from before this machine slept can seem later than it is, so the other incarnation must first show life.
		told = told || s.Link.Control.Heard.Load() != heard
		if told && stream.Send(wire.Verdict{Reason: roles.Taken}) != nil {
			break
		}
	}
	return told
}

// Displaced returns an error while a later incarnation of this identity has this node's place with any member.
func (m *Manager) Displaced() error {
	for _, member := range slices.SortedFunc(slices.Values(m.standby.at.Keys()), roles.Member.Compare) {
		if m.With(member) == nil { // its own call can overtake the end of the standby
			return displacedAt(member)
		}
	}
	return nil
}

func displacedAt(member roles.Member) error {
	return roles.Taken.Errorf("this identity is also running on another computer, which started later, so member %s plays with that one; stop it there, or restart this node to play here", member)
}

// standby is the members that are linked to a later incarnation of this node's identity.
type standby struct {
	at tasks.Holds[roles.Member]

	mu     sync.Mutex
	warned time.Time
}

// enter takes over a stream on which a member has said that a later incarnation has this
// node's place. That member is not dialled for as long as it goes on saying so.
func (s *standby) enter(room *link.Room, book *contacts.Book, stream *wire.Stream, member roles.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.at.Keys()) == 0 && time.Since(s.warned) > standbyWarnInterval {
		room.Log.Warn("this node cannot play", "err", displacedAt(member))
		s.warned = time.Now()
	}
	release := s.at.Hold(member)
	if !room.Tasks.Start(func() {
		defer stream.Abort()
		defer stream.EndWith(room.Tasks.Ctx)()
		// The pause bounds what a member can make this cost.
		for err := error(nil); err == nil && room.Welcome(member) && pause.For(room.Tasks.Ctx, link.BeatInterval/10) == nil; {
			stream.Within(maxSilentBeats * link.BeatInterval)
			err = stream.Receive(wire.MaxHello, new(wire.Verdict))
		}
		release()
		book.Nudge(member)
	}) {
		stream.Abort()
	}
}
