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
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case r.URL.Path == apiPath && r.Header.Get("Upgrade") != "":
		s.serveWebSocket(w, r)
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		writeHTTPError(w, http.StatusNotFound, node.ErrNotFound.Errorf("this node's WebSocket is at %s; connect to the api in its ready line or status file", apiPath))
	case r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "":
		// A browser asks first, and without the token, whether it may send one.
		w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		w.WriteHeader(http.StatusNoContent)
	case inspector.Serve(w, r):
	case !strings.EqualFold(scheme, "Bearer") || !s.isToken(strings.TrimSpace(token)):
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeHTTPError(w, http.StatusUnauthorized, node.ErrUnauthorized.Errorf(`the token is missing or wrong; send "Authorization: Bearer TOKEN", with the token in the node's ready line or status file`))
	default:
		s.unauthenticated.remove(socketOf(r))
		s.route(w, r)
	}
}

func socketOf(r *http.Request) net.Conn { return r.Context().Value(socketKey{}).(net.Conn) }

func writeHTTPError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(describe(err)) // the client may have gone
}

func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	s.running.Add(1)
	defer s.running.Done()
	upgrade := &upgrader{ResponseWriter: w}
	ws, err := websocket.Accept(upgrade, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true, // serveHTTP has checked Origin
		OnPingReceived:     func(ctx context.Context, payload []byte) bool { return upgrade.outbox.AllowPong(ctx, payload) },
	})
	if err != nil {
		s.log.Debug("refused a WebSocket", "error", err)
		return
	}
	defer s.unauthenticated.remove(socketOf(r))
	s.serveConn(newTransport(ws, upgrade.outbox, s.log))
}

// upgrader puts an outbox under the WebSocket that is accepted through it.
type upgrader struct {
	http.ResponseWriter
	outbox *wire.Outbox
}

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.outbox = wire.NewOutbox(socket)
	return u.outbox, bufio.NewReadWriter(buffered.Reader, bufio.NewWriter(u.outbox)), nil
}
