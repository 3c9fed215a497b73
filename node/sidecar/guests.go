package sidecar

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

// A guest is pinged every pingInterval, and has pongFactor times as long to answer. Its pong comes behind all that it has sent, and only
// once it has read all that it was sent. So that one rule finds a guest that has vanished, one that does not read, and one that floods.
const (
	pingInterval = 10 * time.Second
	pongFactor   = 2
)

// GuestOptions says where a GuestServer listens. Only Listener is required.
type GuestOptions struct {
	// Listener may be one with TLS. Close closes it.
	Listener net.Listener
	// Page, if set, answers every request whose path is outside APIPath, with no credential.
	Page http.Handler
	// Wrap, if set, is middleware around all of it. The limits for each address go by http.Request.RemoteAddr,
	// which behind a reverse proxy it must replace with the client's.
	Wrap func(http.Handler) http.Handler
	// Logger takes warnings and debug records, none of which has a credential or an invite. Nil discards them.
	Logger *slog.Logger
}

// GuestServer serves a node's rooms to games that have no node, each as a node.Guest. It speaks the protocol of a Server,
// less all that reaches beyond one room or acts as the node. It faces strangers, and holds each guest and each address to limits.
//
// It takes requests from any web page. Nothing rides on a browser's cookies or on its place in a network, so a page has only what its own invite gives it.
type GuestServer struct {
	port
	page         http.Handler
	accounts     *accounts
	pingInterval time.Duration
}

// StartGuests serves guests in every room that n is in, until Close.
func StartGuests(n *node.Node, opts GuestOptions) (*GuestServer, error) {
	return startGuests(n, opts, pingInterval)
}

func startGuests(n *node.Node, opts GuestOptions, pingInterval time.Duration) (*GuestServer, error) {
	if opts.Listener == nil {
		return nil, node.ErrInvalid.Errorf("a server for guests needs a listener")
	}
	s := &GuestServer{
		port: port{
			node: n, helloTimeout: helloTimeout, redactor: redactor{n.Dir()},
			unauthenticated: unauthenticatedConns{limit: maxGuestsUnauthenticated}, limiter: httpLimiter{timesBlobs: true},
		},
		page: opts.Page, accounts: newAccounts(), pingInterval: pingInterval,
	}
	var handler http.Handler = http.HandlerFunc(s.serveHTTP)
	if opts.Wrap != nil {
		handler = opts.Wrap(handler)
	}
	s.open(opts.Listener, handler, opts.Logger, slog.LevelDebug) // or any stranger could fill the log
	return s, nil
}

// Close is as for a Server.
func (s *GuestServer) Close() error { return s.close() }

func (s *GuestServer) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if s.page != nil && !strings.HasPrefix(r.URL.Path+"/", APIPath+"/") {
		s.page.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Expose-Headers", exposedHeaders)
	address := s.accounts.ofAddress(r.RemoteAddr)
	switch {
	case r.URL.Path == APIPath && r.Header.Get("Upgrade") != "":
		s.serveWebSocket(w, r, func(t *transport, h hello) (caller, error) { return s.authenticate(t, h, address) })
	case !strings.HasPrefix(r.URL.Path, APIPath+"/rooms/"):
		writeHTTPError(w, http.StatusNotFound, node.ErrNotFound.Errorf("this is a worldnode host's port for guests; a game connects to the WebSocket at %s, with an invite", APIPath))
	case servePreflight(w, r):
	default:
		s.serveGuestResource(w, r, address)
	}
}

// authenticate finds or admits the guest of a hello, and opens its view.
func (s *GuestServer) authenticate(t *transport, h hello, address payers) (caller, error) {
	opts, mirror, err := h.options()
	if err = cmp.Or(s.accounts.greet(address), err, checkTexts(h, "guest", "invite", "name")); err != nil {
		return caller{}, err
	}
	guest, err := s.identify(t.connected, h, address)
	if err != nil {
		return caller{}, err
	}
	room, err := guest.Room()
	if err != nil {
		return caller{}, err
	}
	seat, err := s.accounts.sit(s.accounts.ofGuest(guest.ID(), address))
	if err != nil {
		return caller{}, err
	}
	view, err := guest.NewView(opts)
	if err != nil {
		s.accounts.leave(seat)
		return caller{}, err
	}
	if name := strings.TrimSpace(h.text("name")); name != "" {
		_ = guest.SetName(t.connected, name) // a full disk, or too many changes, leaves it the name that it had
	}
	lingering, stop := context.WithCancel(context.Background())
	m := &meter{payers: seat.payers, lingering: lingering}
	return caller{
		member: guest.ID(), view: view, mirror: mirror, limits: guestLimits, guest: guest, room: room.ID(), meter: m,
		supervise: func(t *transport) {
			s.supervise(t, guest, seat, m)
			s.accounts.leave(seat)
			time.AfterFunc(moveGrace, stop)
		},
	}, nil
}

func checkTexts(h hello, names ...string) error {
	for _, name := range names {
		if h.has(name) && h.params.Member(name).Kind() != wire.Text {
			return node.ErrInvalid.Errorf("the hello's %s must be text", name)
		}
	}
	return roles.CheckName(strings.TrimSpace(h.text("name")))
}

// identify prefers a credential to an invite, unless the host does not know it or the invite is for another room.
func (s *GuestServer) identify(ctx context.Context, h hello, address payers) (guest *node.Guest, err error) {
	credential, invite := h.text("guest"), h.text("invite")
	if credential == "" && invite == "" {
		return nil, node.ErrUnauthorized.Errorf("this port is for guests; send hello {protocol, invite}, or {protocol, guest} with the credential that you were given")
	}
	if credential != "" && !differInRoom(credential, invite) {
		if guest, err = s.node.Guest(credential); invite == "" || !errors.Is(err, node.ErrUnauthorized) {
			return guest, err
		}
	}
	err = s.accounts.admit(address, func() (err error) {
		guest, err = s.node.AdmitGuest(ctx, invite, h.text("name"))
		return err
	})
	return guest, err
}

func differInRoom(credential, invite string) bool {
	c, badCredential := roles.ParseCredential(credential)
	ticket, badInvite := roles.ParseTicket(invite)
	return badCredential == nil && badInvite == nil && c.Room != ticket.Room
}

// supervise returns when a guest's connection has ended, and ends it if the guest has lost its place or does not keep up.
func (s *GuestServer) supervise(t *transport, guest *node.Guest, seat *seat, m *meter) {
	seated, stop := context.WithCancel(t.connected)
	defer stop()
	defer context.AfterFunc(seat.displaced, stop)()
	var err error
	for err == nil && pause.For(seated, s.pingInterval) == nil {
		dismissIfShutOut(t, guest) // one that is in the room has been told already
		patient, cancel := context.WithTimeout(seated, pongFactor*s.pingInterval)
		err = t.ws.Ping(patient)
		cancel()
	}
	switch {
	case t.connected.Err() != nil:
		return
	case seat.displaced.Err() != nil:
		err = node.ErrTooMany.Errorf("this guest has opened more than %d connections, and this was the oldest", maxGuestConns)
	case m.heldLately():
		err = node.ErrRateLimited.Errorf("this guest has fallen %v behind by sending more than %d requests a second, or their equal; send fewer", pongFactor*s.pingInterval, guestRequestRate)
	default:
		err = node.ErrUnreachable.Errorf("this guest has not read what it was sent for %v; connect again", pongFactor*s.pingInterval)
	}
	t.fail(nil, websocket.StatusPolicyViolation, err)
}

// dismissIfShutOut ends the connection of a guest that has been banned, or whose host has left its room.
func dismissIfShutOut(t *transport, guest *node.Guest) {
	switch _, err := guest.Room(); {
	case errors.Is(err, node.ErrNotReady):
		t.fail(nil, websocket.StatusGoingAway, err)
	case err != nil:
		t.fail(nil, websocket.StatusPolicyViolation, err)
	}
}
