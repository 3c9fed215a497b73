package play

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// MaxPlayers is how many tabs can play at once.
const MaxPlayers = len(names)

var names = [...]string{"Amber", "Coral", "Iris", "Jade", "Rose", "Teal"}

// cluster is the demo's nodes.
type cluster struct {
	dir    string
	log    *slog.Logger
	invite string
	// guestLink is what a phone opens, or "" if the host serves none.
	guestLink string

	mu    sync.Mutex
	seats []*seat // the host's is the first, and the players' follow in the order of names
}

// command is what a tab asks for: to "stop" or "start" a member's node, or to take its own "offline" or "online".
type command struct {
	Do     string `json:"do"`
	Member string `json:"member"`
}

// status is all that a tab is told, each time that any of it changes. A token or a ticket goes only to its own node's tab.
type status struct {
	You       string        `json:"you,omitempty"`
	Place     int           `json:"place"` // which of the players' seats it has, from 0
	Ticket    string        `json:"ticket,omitempty"`
	Address   *sidecar.Info `json:"address,omitempty"` // absent while its node is stopped
	Nodes     []nodeState   `json:"nodes,omitempty"`
	GuestLink string        `json:"guest_link,omitempty"`
	Problem   string        `json:"problem,omitempty"`
}

type nodeState struct {
	Name    string `json:"name"`
	Member  string `json:"member"`
	Host    bool   `json:"host"`
	Stopped bool   `json:"stopped"`
	Offline bool   `json:"offline"`
}

// open starts the host and makes the world. Whatever it has started is left for close, even if it fails.
func (c *cluster) open(ctx context.Context, guests *guestPort) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	host, err := c.addLocked(&seat{name: "Host", host: true, guests: guests})
	if err == nil {
		c.invite, err = createWorld(ctx, host.node)
	}
	if err == nil {
		err = host.startBots(c.log.With("player", host.name))
	}
	if err == nil && guests != nil {
		c.guestLink, err = guests.link(c.invite)
	}
	return err
}

func (c *cluster) addLocked(s *seat) (*seat, error) {
	dir, err := os.MkdirTemp(c.dir, s.name)
	if err != nil {
		return nil, err
	}
	s.dir = dir
	if err := s.start(c.log); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	c.seats = append(c.seats, s)
	return s, nil
}

func (c *cluster) apply(from *seat, o command) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.notifyTabsLocked()
	named := slices.IndexFunc(c.seats, func(s *seat) bool { return s.present() && s.member == o.Member })
	switch {
	case o.Do == "offline" || o.Do == "online":
		from.offline = o.Do == "offline"
	case o.Do != "stop" && o.Do != "start":
		return node.ErrInvalid.Errorf("there is no order %.40q; give stop, start, offline or online", o.Do)
	case named < 0:
		return node.ErrNotFound.Errorf("no node of the demo is the member %.60q; its tab may have closed", o.Member)
	case o.Do == "stop":
		err = c.seats[named].stop()
	default:
		err = c.seats[named].start(c.log)
	}
	return errors.Join(err, c.applyBlocksLocked())
}

// applyBlocksLocked blocks every link that has an offline node at either end, so that a node which is starting finds none open.
func (c *cluster) applyBlocksLocked() (err error) {
	for _, s := range c.seats {
		var blocked []string
		for _, other := range c.seats {
			if other != s && (s.offline || other.offline) {
				blocked = append(blocked, other.member)
			}
		}
		if s.node != nil {
			err = errors.Join(err, s.node.Block(blocked...))
		}
	}
	return err
}

func (c *cluster) notifyTabsLocked() {
	for _, s := range c.seats {
		if s.tab == nil {
			continue
		}
		select {
		case s.tab.changed <- struct{}{}:
		default:
		}
	}
}

func (c *cluster) statusFor(to *seat) status {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := status{You: to.member, Place: slices.Index(names[:], to.name), Ticket: to.ticket, GuestLink: c.guestLink}
	if to.server != nil {
		n.Address = new(to.server.Info())
	}
	for _, s := range c.seats {
		if s.present() {
			n.Nodes = append(n.Nodes, nodeState{s.name, s.member, s.host, s.node == nil, s.offline})
		}
	}
	return n
}

// close is for when no tab is left.
func (c *cluster) close() (err error) {
	for _, s := range c.seats {
		err = errors.Join(err, s.stop())
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
