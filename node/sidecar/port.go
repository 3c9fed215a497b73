package sidecar

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
)

// port is what a Server and a GuestServer have in common: a listener, and the connections that it has brought.
type port struct {
	node            *node.Node
	log             *slog.Logger
	helloTimeout    time.Duration
	unauthenticated unauthenticatedConns
	limiter         httpLimiter
	redactor        redactor
	http            http.Server

	closing   chan struct{}
	running   sync.WaitGroup // the accept loop, and each connection
	closeOnce sync.Once
	closeErr  error
}

// open starts to serve. What goes wrong with a client's HTTP or TLS is logged at the level complaints.
func (p *port) open(listener net.Listener, handler http.Handler, log *slog.Logger, complaints slog.Level) {
	p.log, p.closing = cmp.Or(log, slog.New(slog.DiscardHandler)), make(chan struct{})
	p.limiter.stallTimeout, p.limiter.large = stallFactor*p.helloTimeout, make(chan struct{}, maxLargeBodies)
	p.http = http.Server{
		Handler:           handler,
		ReadHeaderTimeout: p.helloTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(p.log.Handler(), complaints),
		ConnState:         p.track,
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, socketKey{}, c) },
	}
	p.running.Go(func() {
		if err := p.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error("a port has stopped taking connections", "address", listener.Addr().String(), "error", err)
		}
	})
}

// socketKey finds a request's net.Conn in its context.
type socketKey struct{}

func (p *port) track(socket net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.running.Add(1)
		p.unauthenticated.add(socket)
	case http.StateClosed:
		p.unauthenticated.remove(socket)
		p.running.Done()
	case http.StateHijacked: // serveWebSocket has counted it anew
		p.running.Done()
	}
}

func (p *port) close() error {
	p.closeOnce.Do(func() {
		close(p.closing)
		p.closeErr = p.http.Close()
		p.running.Wait()
	})
	return p.closeErr
}
