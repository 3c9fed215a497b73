package node

import (
	"context"
	"slices"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Failover says who may make a room's decisions: its claims, conditional batches and bounded adds.
type Failover string

const (
	// FailoverAny lets whichever member is the room's authority decide. It is the default.
	FailoverAny Failover = "any"
	// FailoverHost lets only one host decide. While that is away, decisions fail with ErrUnreachable.
	FailoverHost Failover = "host"
)

// Failover returns the room's setting and, with FailoverHost, the id of the host.
func (r *Room) Failover() (failover Failover, host string) {
	members := r.presence.Members()
	if members.DecidingHost == (roles.Member{}) {
		return FailoverAny, ""
	}
	return FailoverHost, members.IDOf(members.DecidingHost)
}

// SetFailover changes who may make the room's decisions. It needs an admin. With FailoverHost, host
// names a preferred host: a member that is marked as one, or a dedicated admin that is online. If it is "", that is the host which decides already, else the
// room's only host, else the host that is the room's authority.
func (r *Room) SetFailover(ctx context.Context, failover Failover, host string) error {
	switch {
	case failover != FailoverAny && failover != FailoverHost:
		return ErrInvalid.Errorf("failover must be any or host, not %.40q", failover)
	case failover == FailoverAny && host != "":
		return ErrInvalid.Errorf("a host is named only when failover is host; leave the host out, or set failover to host")
	}
	if err := r.moderator.syncFirst(ctx, toSetPolicy); err != nil {
		return err
	}
	change := roles.Change{Kind: roles.SetFailover}
	if failover == FailoverHost {
		m, err := r.failoverHost(host)
		switch {
		case err != nil:
			return err
		case m.Role == routes.None:
			return ErrInvalid.Errorf("%s is banned, so it cannot decide; name another host", m.ID)
		case !r.isPreferred(m):
			return ErrInvalid.Errorf("%s is not marked as a host; mark it first, or name one that is", m.ID)
		case m.Role < r.AuthorityRole():
			return ErrInvalid.Errorf("%s is %s, and an authority must be %s or above; raise its role, or name another host", m.ID, m.Role, r.AuthorityRole())
		}
		change.Member = m.key()
	}
	_, err := r.moderator.change(ctx, change)
	return err
}

func (r *Room) isPreferred(m Member) bool {
	return m.Host || driver.Query(r.driver, func(e *engine.Engine) bool {
		return e.Presence.Members().DecidingHost == m.key() || e.Leadership.Elections.Preferred(m.key())
	})
}

// failoverHost finds the member that ref names, or the default if ref is "".
func (r *Room) failoverHost(ref string) (Member, error) {
	if ref != "" {
		return r.Member(ref)
	}
	hosts := slices.DeleteFunc(r.Members(), func(m Member) bool { return !r.isPreferred(m) || m.Role == routes.None })
	switch len(hosts) {
	case 0:
		return Member{}, ErrInvalid.Errorf("the room has no host to bind its decisions to; first mark an always-on member as a host")
	case 1:
		return hosts[0], nil
	}
	_, deciding := r.Failover()
	for _, id := range []string{deciding, r.Authority("").Member} {
		if at := slices.IndexFunc(hosts, func(m Member) bool { return m.ID == id }); at >= 0 {
			return hosts[at], nil
		}
	}
	return Member{}, ErrInvalid.Errorf("the room has %d hosts and none is its authority; name the host that is to decide", len(hosts))
}
