package sidecar

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/inspector"
	"github.com/worldnode/worldnode/node/internal/wire"
)

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.origins.check(r); err != nil {
		s.log.Debug("refused a request", "error", err)
		writeHTTPError(w, http.StatusForbidden, err)
		return
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		w.Header().Set("Access-Control-Allow-Origin", origin)
	}
	w.Header().Set("Vary", "Origin")
	switch {
	case r.URL.Path == APIPath && r.Header.Get("Upgrade") != "":
		s.serveWebSocket(w, r, s.authenticate)
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		writeHTTPError(w, http.StatusNotFound, node.ErrNotFound.Errorf("this node's WebSocket is at %s; connect to the api in its ready line or status file", APIPath))
	case servePreflight(w, r):
	case inspector.Serve(w, r):
	case !s.isToken(bearerOf(r)):
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeHTTPError(w, http.StatusUnauthorized, node.ErrUnauthorized.Errorf(`the token is missing or wrong; send "Authorization: Bearer TOKEN", with the token in the node's ready line or status file`))
	default:
		s.unauthenticated.remove(socketOf(r))
		s.serveResource(w, r, s.findRoom)
	}
}

func (s *Server) findRoom(r *http.Request, _ string) (roomAccess, error) {
	room, err := s.node.Room(r.PathValue("room"))
	if node.ReasonOf(err) == node.ErrNotFound {
		err = node.ErrNoRoom.Errorf("%w", errNoSuchRoom{err})
	}
	return roomAccess{room, room}, err
}

// servePreflight answers a browser that asks, without the token, whether it may send one. It reports whether the request was that.
func servePreflight(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// bearerOf returns the secret in a request's Authorization header, or "".
func bearerOf(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

func socketOf(r *http.Request) net.Conn { return r.Context().Value(socketKey{}).(net.Conn) }

func writeHTTPError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(describe(err)) // the client may have gone
}

func (p *port) serveWebSocket(w http.ResponseWriter, r *http.Request, authenticate authenticator) {
	p.running.Add(1)
	defer p.running.Done()
	upgrade := &upgrader{ResponseWriter: w}
	ws, err := websocket.Accept(upgrade, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true, // serveHTTP has checked Origin
		OnPingReceived: func(ctx context.Context, payload []byte) bool {
			upgrade.socket.countControlFrame()
			return upgrade.socket.AllowPong(ctx, payload)
		},
		OnPongReceived: func(context.Context, []byte) { upgrade.socket.countControlFrame() },
	})
	if err != nil {
		p.log.Debug("refused a WebSocket", "error", err)
		return
	}
	defer p.unauthenticated.remove(socketOf(r))
	p.serveConn(newTransport(ws, upgrade.socket, p.log), authenticate)
}

// upgrader puts an outbox under the WebSocket that is accepted through it.
type upgrader struct {
	http.ResponseWriter
	socket *meteredSocket
}

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.socket = &meteredSocket{Outbox: wire.NewOutbox(socket)}
	return u.socket, bufio.NewReadWriter(buffered.Reader, bufio.NewWriter(u.socket)), nil
}
