package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// guestFlags say where a host serves guests.
type guestFlags struct{ addr string }

func (f *guestFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.addr, "guests", "", "serve games that have no node, as guests, on `HOST:PORT`; port 0 is any that is free")
}

// guestPort is a host's port for guests. It is opened before the data folder is touched, and served once
// the rooms are ready. Without --guests it is the zero value, whose methods do nothing.
type guestPort struct {
	url      string
	listener net.Listener
	server   *sidecar.GuestServer
}

func (f guestFlags) open() (*guestPort, error) {
	if f.addr == "" {
		return new(guestPort), nil
	}
	listener, at, err := sidecar.Listen(f.addr, false)
	switch {
	case errors.Is(err, sidecar.ErrNotLoopback):
		return nil, node.ErrInvalid.Errorf("--guests %.80q is not loopback, and nothing on it is encrypted; use 127.0.0.1, behind a reverse proxy that has TLS", f.addr)
	case err != nil:
		return nil, fmt.Errorf("--guests %w", err)
	}
	return &guestPort{url: "ws://" + at + sidecar.APIPath, listener: listener}, nil
}

func (p *guestPort) serve(n *node.Node, log *slog.Logger) (err error) {
	if p.listener != nil {
		p.server, err = sidecar.StartGuests(n, sidecar.GuestOptions{Listener: p.listener, Logger: log})
	}
	return err
}

// close may be called more than once.
func (p *guestPort) close() error {
	if p.server != nil {
		return p.server.Close()
	}
	if p.listener != nil {
		_ = p.listener.Close() // it has had no client, and may be closed already
	}
	return nil
}
