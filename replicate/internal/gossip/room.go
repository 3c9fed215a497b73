package gossip

import (
	"cmp"
	"time"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/datagram"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/roles"
)

// Handler takes what members publish.
type Handler interface {
	// Receive takes a packet of realtime keys, or an unreliable message. One that has frames is in a scope.
	Receive(from roles.Member, scope string, p fanout.Packet)
	// ReceiveCommits takes unverified commits, and may drop them.
	ReceiveCommits(author roles.Member, commits fanout.Commits)
	// HoldFrames says how long the room is to leave between its frames, to stay within the budget.
	HoldFrames(time.Duration)
}

// Config is what a Room is made from.
type Config struct {
	Room      *link.Room
	Identity  *roles.Identity
	Handler   Handler
	Budget    *fanout.Budget
	Datagrams *datagram.Mux
}

// Room joins up a room's gossipsub, its router and its links. It is safe for concurrent use, as a Gossip is.
type Room struct {
	*Gossip
	Router *fanout.Router
	cfg    Config
	hold   time.Duration // Plan's own
}

// NewRoom returns one that follows the room-wide scope.
func NewRoom(cfg Config) (*Room, error) {
	g, err := New()
	if err != nil {
		return nil, err
	}
	if err := g.Follow([]string{""}); err != nil {
		g.Close()
		return nil, err
	}
	return &Room{Gossip: g, Router: fanout.NewRouter(cfg.Room.Self, cfg.Budget), cfg: cfg}, nil
}

// Close must come after every link has ended.
func (r *Room) Close() {
	r.Router.Close()
	r.Gossip.Close()
}

func (r *Room) uptime() time.Duration { return time.Since(r.cfg.Room.Started) }

// Broadcast publishes posts, and this member's commits. It may lose any of them, which heartbeats reveal.
func (r *Room) Broadcast(posts []fanout.Post, commits fanout.Commits) (failed error) {
	for _, p := range append(posts, r.Router.CommitPosts(r.cfg.Identity, r.cfg.Room.ID, commits)...) {
		failed = cmp.Or(failed, r.post(p))
	}
	return failed
}

func (r *Room) post(p fanout.Post) error { return r.Publish(p.Scope, r.Router.Envelope(r.uptime(), p)) }

// Plan shares out the upload budget. One goroutine calls it, at each beat.
func (r *Room) Plan() {
	if hold := r.Router.Plan(r.uptime()); hold != r.hold {
		r.hold = hold
		r.cfg.Handler.HoldFrames(hold)
	}
}
