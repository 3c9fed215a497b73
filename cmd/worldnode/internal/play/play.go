// Package play serves a small browser game, and runs a node on loopback for each tab that plays it.
//
// A tab holds a WebSocket to /seat. Its node runs as long as that socket lasts, which also carries the node's address and token,
// a ticket by which the tab gets the same node after a reload, and the tab's orders to stop, start or cut off a node.
// The game itself goes through the sidecar protocol alone.
// The bots are moved by another process, which the host runs as `host --exec` would.
// Phones get no seat and no token: they play as guests of the host, on a port of their own.
// page/main.js is built from src by `npm run build:play`.
package play

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"rsc.io/qr"
)

//go:embed page
var files embed.FS

const (
	policy       = "default-src 'self'; connect-src 'self' ws://127.0.0.1:* http://127.0.0.1:*; frame-ancestors 'none'"
	maxOrder     = 1 << 10
	headerWithin = 10 * time.Second
)

type server struct {
	cluster *cluster
	page    http.Handler
	tabs    sync.WaitGroup
}

// Links are where the game is played.
type Links struct {
	// Tabs is for this machine alone.
	Tabs string
	// Guests has an invite. It is "" unless the demo serves a network.
	Guests string
}

// Serve calls ready with the game's links, and serves it until ctx ends. It leaves nothing running or on disk.
// If lan is an address of this machine, the host serves guests there.
func Serve(ctx context.Context, log *slog.Logger, lan netip.Addr, ready func(Links) error) (err error) {
	page, err := fs.Sub(files, "page")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "worldnode-play-")
	if err != nil {
		return fmt.Errorf("make the demo's temporary folder: %w", err)
	}
	s := &server{cluster: &cluster{dir: dir, log: log}, page: http.FileServerFS(page)}
	defer func() { err = errors.Join(err, s.cluster.close()) }()
	var guests *guestPort
	if lan.IsValid() {
		guests = &guestPort{address: netip.AddrPortFrom(lan, 0), page: page}
	}
	if err := s.cluster.open(ctx, guests); err != nil {
		return fmt.Errorf("start the demo's host: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("serve the demo's page: %w", err)
	}
	if err := ready(Links{"http://" + listener.Addr().String() + "/", s.cluster.guestLink}); err != nil {
		return errors.Join(err, listener.Close())
	}
	return s.serve(ctx, listener)
}

// serve returns once every tab's node has stopped.
func (s *server) serve(parent context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(parent)
	defer s.tabs.Wait()
	defer cancel()
	web := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: headerWithin,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		// Serve reports a new connection before it can return, so no count is added once the wait has begun.
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.tabs.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.tabs.Done()
			default:
			}
		},
	}
	context.AfterFunc(ctx, func() { _ = web.Close() }) // Serve's error is the one that matters
	if err := web.Serve(listener); parent.Err() == nil {
		return err
	}
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.tabs.Add(1) // a socket outlasts the count of its connection
	defer s.tabs.Done()
	if !isOwn(r) {
		http.Error(w, "only the demo's own page may use it; open the address that it printed", http.StatusForbidden)
		return
	}
	if r.URL.Path == "/phone.png" && s.cluster.guestLink != "" {
		serveCode(w, s.cluster.guestLink)
		return
	}
	if r.URL.Path != "/seat" {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-cache")
		s.page.ServeHTTP(w, r)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = socket.CloseNow() }() // the tab may have closed it
	socket.SetReadLimit(maxOrder)
	s.seat(r.Context(), socket, r.URL.Query().Get("ticket"))
}

// serveCode answers with a link's QR code.
func serveCode(w http.ResponseWriter, link string) {
	code, err := qr.Encode(link, qr.L)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "image/png")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(code.PNG()) // the tab may have closed
}

// isOwn keeps other web pages away from the tokens: by Origin those that ask directly, and by Host those
// that point a name of their own at this machine.
func isOwn(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	if addr, err := netip.ParseAddr(host); !strings.EqualFold(host, "localhost") && (err != nil || !addr.IsLoopback()) {
		return false
	}
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, "http://"+r.Host) {
			return false
		}
	}
	return true
}

// seat runs a tab's node until its socket closes. A write that fails has closed the socket, which the next read finds.
func (s *server) seat(ctx context.Context, socket *websocket.Conn, ticket string) {
	own, stay, err := s.cluster.join(ctx, ticket)
	if err != nil {
		_ = wsjson.Write(ctx, socket, status{Problem: err.Error()})
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	sending.Go(func() {
		for {
			select {
			case <-stay.changed:
				_ = wsjson.Write(ctx, socket, s.cluster.statusFor(own))
			case <-ctx.Done():
				return
			}
		}
	})
	for o := (command{}); wsjson.Read(ctx, socket, &o) == nil; o = (command{}) {
		if err := s.cluster.apply(own, o); err != nil {
			_ = wsjson.Write(ctx, socket, status{Problem: err.Error()})
		}
	}
	cancel()
	sending.Wait()
	if err := s.cluster.leave(own); err != nil {
		s.cluster.log.Warn("a player's node did not stop cleanly", "player", own.name, "err", err)
	}
}
