package relay

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"slices"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

// maxClientRooms bounds the rooms by which one node uses one relay.
const maxClientRooms = 1024

// Standalone says whom a standalone relay serves.
type Standalone struct {
	Key   [16]byte
	Allow []roles.Member // if there are any, the key works for these alone
	// Rate and PeerRate cap the bytes a second that it carries, in all and from one peer. 0 is no cap.
	Rate, PeerRate int64
	Rosters        RosterStore
}

// Server is a standalone relay's side of reservations.
type Server struct {
	cfg     Standalone
	log     *slog.Logger
	rosters *rosters
	clients tasks.Holds[roles.Member]
}

// NewServer loads what the relay knows of rooms.
func NewServer(cfg Standalone, log *slog.Logger) *Server {
	return &Server{cfg: cfg, log: log, rosters: loadRosters(cfg.Rosters, log)}
}

// Serves reports whether m holds a reservation. srv is nil on a node that is no standalone relay.
func (srv *Server) Serves(m roles.Member) bool { return srv != nil && srv.clients.Has(m) }

// opens reports whether key is the relay's own, or the one made from it for a room.
func (s *Standalone) opens(key []byte, room roles.ID) bool {
	ofRoom := roles.Pass{Key: s.Key}.ForRoom(room).Key
	return subtle.ConstantTimeCompare(key, s.Key[:]) == 1 || room != roles.ID{} && subtle.ConstantTimeCompare(key, ofRoom[:]) == 1
}

// client is a node that asks this relay to take calls for it.
type client struct {
	server *Server
	member roles.Member
	rooms  []roles.ID // for which it has shown a good key; the zero ID stands for none
}

// Accept keeps a node's reservation for as long as its stream lasts and a pass of its holds.
func (srv *Server) Accept(ctx context.Context, s *wire.Stream, from roles.Member) {
	switch {
	case srv == nil:
		s.Refuse(roles.Unauthorized.Errorf("that node is not a standalone relay"))
		return
	case len(srv.cfg.Allow) > 0 && !slices.Contains(srv.cfg.Allow, from):
		s.Refuse(roles.Unauthorized.Errorf("the relay serves only the members on its list; ask whoever runs it to add %s", from))
		return
	}
	defer s.Abort()
	c := &client{server: srv, member: from}
	answer := &Answer{} // an empty message is also the welcome
	for c.check() != nil {
		if answer = c.exchange(ctx, s, answer); answer == nil {
			return
		}
	}

	release := srv.clients.Hold(from)
	srv.log.Info("a node uses the relay", "member", from.String())
	for answer != nil && c.check() == nil {
		answer = c.exchange(ctx, s, answer)
	}
	release()
	srv.log.Info("a node has left the relay", "member", from.String())
	s.Within(time.Second)
	if answer != nil && s.Send(answer) == nil {
		_, _ = s.Read(make([]byte, 1)) // until it has read why
	}
	_ = s.Conn().Close() // or its circuits would outlast it
}

// exchange sends the answer to the client's last request, and returns that to its next, or nil if the stream has ended.
func (c *client) exchange(ctx context.Context, s *wire.Stream, last *Answer) *Answer {
	limit := wire.MaxHello
	if len(c.rooms) > 0 {
		limit = wire.MaxReply
	}
	var req Request
	s.Within(2 * (pingInterval + pingTimeout))
	if s.Send(last) != nil || s.Receive(limit, &req) != nil {
		return nil
	}
	var answer Answer
	err := c.check()
	if req.Key != nil {
		answer, err = c.consider(ctx, req)
	}
	if err != nil {
		answer.Refusal = new(wire.Refusal(err))
	}
	return &answer
}

// consider takes a key that the client shows, and the entries that come with it.
func (c *client) consider(ctx context.Context, req Request) (answer Answer, err error) {
	switch {
	case !c.server.cfg.opens(req.Key, req.Room):
		return answer, roles.Unauthorized.Errorf("the relay has another key now; ask whoever runs it for its pass")
	case slices.Contains(c.rooms, req.Room):
	case len(c.rooms) == maxClientRooms:
		return answer, errRostersFull
	default:
		c.rooms = append(c.rooms, req.Room)
	}
	rosters := c.server.rosters
	if len(req.Entries) > 0 {
		began := time.Now()
		entries, err := parseEntries(req.Entries)
		if err == nil {
			err = rosters.take(c.member, req.Room, entries)
		}
		_ = pause.For(ctx, time.Since(began)) // so that one client cannot keep the rosters to itself
		if err != nil {
			return answer, err
		}
	}
	answer.Lacks, answer.Have = rosters.lacks(req.Room, req.Heads)
	return answer, rosters.check(c.member, req.Room)
}

// check returns nil if any of the keys that the client has shown holds for it now.
func (c *client) check() error {
	err := errNotMember
	for _, room := range c.rooms {
		if err = c.server.rosters.check(c.member, room); err == nil {
			break
		}
	}
	return err
}
