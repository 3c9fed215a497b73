package replicate

import (
	"context"
	"crypto/subtle"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// This file is a standalone relay's side of a tenancy.

// maxTenantRooms bounds the rooms by which one node uses one relay.
const maxTenantRooms = 1024

// Standalone says whom a standalone relay serves.
type Standalone struct {
	Key   [16]byte
	Allow []roles.Member // if there are any, the key works for these alone
	// Rate and PeerRate cap the bytes a second that it carries, in all and from one peer. 0 is no cap.
	Rate, PeerRate int64
	Rosters        RosterStore
}

// Pass returns what lets a node use this standalone relay.
func (n *Network) Pass(ctx context.Context) roles.Pass {
	n.host.AwaitRouter(ctx)
	return roles.Pass{Relay: roles.Contact{Member: n.self, Addrs: packAddrs(n.host.Addrs(), nil)}, Key: n.cfg.Standalone.Key}
}

// opens reports whether key is the relay's own, or the one made from it for a room.
func (s *Standalone) opens(key []byte, room roles.ID) bool {
	ofRoom := roles.Pass{Key: s.Key}.ForRoom(room).Key
	return subtle.ConstantTimeCompare(key, s.Key[:]) == 1 || room != roles.ID{} && subtle.ConstantTimeCompare(key, ofRoom[:]) == 1
}

// tenant is a node that asks this relay to take calls for it.
type tenant struct {
	net    *Network
	member roles.Member
	rooms  []roles.ID // for which it has shown a good key; the zero ID stands for none
}

func (n *Network) acceptTenant(p *pipe, from roles.Member) {
	switch s := n.cfg.Standalone; {
	case s == nil:
		refuse(p, roles.Unauthorized.Errorf("that node is not a standalone relay"))
		return
	case len(s.Allow) > 0 && !slices.Contains(s.Allow, from):
		refuse(p, roles.Unauthorized.Errorf("the relay serves only the members on its list; ask whoever runs it to add %s", from))
		return
	}
	defer p.abort()
	t := &tenant{net: n, member: from}
	answer := &tenantAnswer{} // an empty message is also the welcome
	for t.check() != nil {
		if answer = t.exchange(p, answer); answer == nil {
			return
		}
	}

	release := hold(n, n.tenants, from)
	n.cfg.Log.Info("a node uses the relay", "member", from.String())
	for answer != nil && t.check() == nil {
		answer = t.exchange(p, answer)
	}
	release()
	n.cfg.Log.Info("a node has left the relay", "member", from.String())
	if p.within(time.Second); answer != nil && p.send(answer) == nil {
		_, _ = p.Read(make([]byte, 1)) // until it has read why
	}
	_ = p.Conn().Close() // or its circuits would outlast it
}

// exchange sends the answer to the tenant's last request, and returns that to its next, or nil if the stream has ended.
func (t *tenant) exchange(p *pipe, last *tenantAnswer) *tenantAnswer {
	limit := maxHello
	if len(t.rooms) > 0 {
		limit = maxReply
	}
	var req tenantRequest
	if p.within(2 * (pingInterval + pingTimeout)); p.send(last) != nil || p.receive(limit, &req) != nil {
		return nil
	}
	var answer tenantAnswer
	err := t.check()
	if req.Key != nil {
		answer, err = t.consider(req)
	}
	if err != nil {
		answer.Refusal = new(verdictOf(err))
	}
	return &answer
}

// consider takes a key that the tenant shows, and the entries that come with it.
func (t *tenant) consider(req tenantRequest) (answer tenantAnswer, err error) {
	switch {
	case !t.net.cfg.Standalone.opens(req.Key, req.Room):
		return answer, roles.Unauthorized.Errorf("the relay has another key now; ask whoever runs it for its pass")
	case slices.Contains(t.rooms, req.Room):
	case len(t.rooms) == maxTenantRooms:
		return answer, errRostersFull
	default:
		t.rooms = append(t.rooms, req.Room)
	}
	rosters := t.net.rosters
	if len(req.Entries) > 0 {
		began := time.Now()
		entries, err := parseEntries(req.Entries)
		if err == nil {
			err = rosters.take(t.member, req.Room, entries)
		}
		sleep(t.net.tasks.ctx, time.Since(began)) // so that one tenant cannot keep the rosters to itself
		if err != nil {
			return answer, err
		}
	}
	answer.Lacks, answer.Have = rosters.lacks(req.Room, req.Heads)
	return answer, rosters.check(t.member, req.Room)
}

// check returns nil if any of the keys that the tenant has shown holds for it now.
func (t *tenant) check() error {
	err := errNoTenant
	for _, room := range t.rooms {
		if err = t.net.rosters.check(t.member, room); err == nil {
			break
		}
	}
	return err
}
