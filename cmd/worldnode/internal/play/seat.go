package play

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/hosting"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/supervise"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// seat is one node of the demo: the host's, or a player's. The cluster's lock guards it.
//
// A player's folder lasts until the demo ends, since it may hold blocks that no other node has.
type seat struct {
	name, dir string
	host      bool
	member    string
	offline   bool

	node     *node.Node // nil while stopped
	server   *sidecar.Server
	guests   *guestPort // nil but in the seat of a host that serves phones
	stopBots func()     // nil but in that of a running host

	tab     *tab      // nil while the seat is vacant, and in the host's
	ticket  string    // what its last tab shows to get it back
	vacated time.Time // when that tab went
}

// tab is one stay of a browser tab in a seat.
type tab struct {
	changed chan struct{} // holds a token when the tab has a new status to be sent
	gone    chan struct{} // closed once the seat is vacant again
}

// present reports whether the pages list the seat.
func (s *seat) present() bool { return s.host || s.tab != nil }

// start leaves the seat stopped if it fails.
func (s *seat) start(log *slog.Logger) error {
	if s.node != nil {
		return nil
	}
	log = log.With("player", s.name)
	n, err := node.Open(node.Options{Dir: s.dir, Name: s.name, Loopback: true, Dedicated: s.host, Logger: log})
	if err != nil {
		return err
	}
	server, err := sidecar.Start(n, sidecar.Options{Addr: "127.0.0.1:0", Logger: log})
	if err != nil {
		return errors.Join(err, n.Close())
	}
	if s.guests != nil {
		if err := s.guests.open(n, log); err != nil {
			return errors.Join(err, server.Close(), n.Close())
		}
	}
	s.node, s.server, s.member = n, server, n.ID()
	if err := s.startBots(log); err != nil {
		return errors.Join(err, s.stop())
	}
	return nil
}

// startBots does what `host --exec "worldnode demo bots"` does, in the host's seat and once the room has been made.
func (s *seat) startBots(log *slog.Logger) error {
	n := s.node
	room, err := n.Room(roomName)
	if made := err == nil; !s.host || !made {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find the program that moves the bots: %w", err)
	}
	if err := sidecar.WriteStatusFile(filepath.Join(s.dir, "status.json"), s.server.Info()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { hosting.RunProgram(ctx, n, room, s.dir, supervise.Invoke(self)+" demo bots", log) })
	s.stopBots = func() {
		cancel()
		running.Wait()
	}
	return nil
}

func (s *seat) stop() (err error) {
	if s.stopBots != nil {
		s.stopBots()
	}
	if s.server != nil {
		err = s.server.Close()
	}
	if s.guests != nil {
		err = errors.Join(err, s.guests.close())
	}
	if s.node != nil {
		err = errors.Join(err, s.node.Close())
	}
	s.server, s.node, s.stopBots = nil, nil, nil
	return err
}
