// Package sidecar serves a node to games and tools in other processes: JSON-RPC
// over WebSocket, in JSON or CBOR, and blobs and chunks over HTTP. Each
// WebSocket is one node.View. A Server is for the node's own games, and a GuestServer for games that have no node.
//
// docs/reference/protocol.md is the reference, and node/clients/remote is a client.
package sidecar

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/state/filesync"
)

// Protocol is the version of the protocol that this build speaks.
const Protocol = wire.Protocol

// APIPath is the path of the WebSocket, and the start of every other path of the API.
const APIPath = "/v1"

const (
	helloTimeout   = 10 * time.Second
	stallFactor    = 3 // an HTTP body may pause for this many helloTimeouts
	idleTimeout    = time.Minute
	maxHeaderBytes = 32 << 10
)

// Options says where a Server listens, and for whom. The zero value is a free port on 127.0.0.1.
type Options struct {
	// Addr is HOST:PORT; "" is 127.0.0.1:0. A port in use gives node.ErrTaken.
	Addr string
	// AllowRemote allows an Addr that is not loopback. Nothing is encrypted, the token included.
	AllowRemote bool
	// Listener, if set, is used instead of Addr, and the host in the server's
	// URLs is "localhost". Close closes it.
	Listener net.Listener
	// Origins holds the browser origins allowed besides the server's own and
	// loopback ones, such as "https://game.example" or "null". "*" allows all.
	Origins []string
	// Token is the secret that clients must show. With "" the server makes a new one.
	Token string
	// Logger takes warnings and debug records. Nil discards them.
	Logger *slog.Logger
}

// Check returns the error that Start would give now. It opens Addr for a moment.
func (opts Options) Check() error {
	if _, err := newOriginPolicy(opts); err != nil || opts.Listener != nil {
		return err
	}
	listener, _, err := listen(opts)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Info is what a client needs to connect. As JSON it is the ready line.
type Info struct {
	Ready    bool   `json:"ready"`
	Protocol int    `json:"protocol"`
	API      string `json:"api"`
	HTTP     string `json:"http"`
	Token    string `json:"token"` // a secret, new at every start unless Options gives it
	Member   string `json:"member"`
}

// Server serves one node to whoever has its token.
type Server struct {
	port
	info    Info
	origins originPolicy
}

// Start serves n until Close.
func Start(n *node.Node, opts Options) (*Server, error) { return start(n, opts, helloTimeout) }

func start(n *node.Node, opts Options, helloTimeout time.Duration) (*Server, error) {
	origins, err := newOriginPolicy(opts)
	if err != nil {
		return nil, err
	}
	listener, host, err := listen(opts)
	if err != nil {
		return nil, err
	}
	s := &Server{
		port:    port{node: n, helloTimeout: helloTimeout, unauthenticated: unauthenticatedConns{limit: maxUnauthenticated}},
		origins: origins,
		info:    Info{Ready: true, Protocol: Protocol, API: "ws://" + host + APIPath, HTTP: "http://" + host, Token: cmp.Or(opts.Token, rand.Text()), Member: n.ID()},
	}
	s.open(listener, http.HandlerFunc(s.serveHTTP), opts.Logger, slog.LevelWarn)
	return s, nil
}

// Info returns the server's addresses and token.
func (s *Server) Info() Info { return s.info }

// Close sends every client a close frame, and returns once the server's goroutines
// have. It does not close the node. Repeat calls get the same result.
func (s *Server) Close() error { return s.close() }

// WriteStatusFile replaces a file, atomically, with status as a line of JSON.
// Only its owner can read it, because it holds the token.
func WriteStatusFile(path string, status any) error {
	line, err := json.Marshal(status)
	if err == nil {
		err = filesync.WriteFile(path, append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write the status file %s: %w", path, err)
	}
	return nil
}
