// Package remote is a Go client of the sidecar protocol: it drives a node that
// runs in another process. To run a node in this one, use package node.
//
// A [Client] is one connection, and so one view. A [World] is what a game wants:
// a client that mirrors the keys and reconnects by itself. Either can call any
// method of docs/reference/protocol.md, and is safe for concurrent use.
package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node/internal/wire"
)

const (
	dialTimeout = 10 * time.Second
	// notificationBudget bounds the notifications that Next has not returned, in bytes.
	notificationBudget = 32 << 20
	notificationCost   = 128 // beside its bytes
	stallTimeout       = time.Second
)

// Options says how to connect. The zero value is a tool that speaks CBOR over TCP.
type Options struct {
	// Game marks the view as a game's, so that a room it enters becomes the last one used.
	Game bool
	// JSON speaks JSON instead of CBOR.
	JSON bool
	// DialContext opens the connection. Nil means TCP, with no proxy.
	DialContext func(ctx context.Context, network, addr string) (net.Conn, error)
	// TLS is for a wss: address. Nil trusts the system's certificates.
	TLS *tls.Config
}

// Client is a connection to a node.
type Client struct {
	ws            *websocket.Conn
	outbox        *wire.Outbox
	enc           wire.Encoding
	member, guest string

	api, token string
	transport  *http.Transport

	notifications *wire.Queue[Notification]
	stalledOn     atomic.Uint64 // the number of the notification that is being queued, or 0
	ended         chan struct{} // closed when receive has returned

	mu     sync.Mutex // held while a request is numbered and sent
	lastID uint64
	calls  map[uint64]*Call
	err    error // why the connection has ended
}

// Dial connects to the api of a node's ready line, and does the hello. It gives
// up after 10 seconds, and ctx has no effect once it has returned. If the node
// refuses, the error is an *Error.
func Dial(ctx context.Context, api, token string, opts Options) (*Client, error) {
	return dial(ctx, Endpoint{API: api, Token: token}, opts, false)
}

// DialGuest is Dial for a game that has no node, at a host's address for guests. Keep the client's Guest, to be the same member again.
func DialGuest(ctx context.Context, at Endpoint, opts Options) (*Client, error) {
	return dial(ctx, at, opts, false)
}

func dial(ctx context.Context, at Endpoint, opts Options, mirror bool) (*Client, error) {
	api := at.API
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c := &Client{
		enc: wire.CBOR, calls: map[uint64]*Call{}, ended: make(chan struct{}),
		notifications: wire.NewQueue[Notification](notificationBudget),
		api:           api, transport: &http.Transport{DialContext: opts.DialContext, TLSClientConfig: opts.TLS.Clone(), MaxIdleConnsPerHost: maxIdle},
	}
	if opts.JSON {
		c.enc = wire.JSON
	}
	if err := c.connect(ctx, api, opts); err != nil {
		return nil, fmt.Errorf("connect to the node at %s: %w", api, err)
	}
	go c.receive()

	var hello struct {
		Member string `json:"member"`
		Guest  string `json:"guest"`
	}
	greeting := fields{"protocol": wire.Protocol, "token": at.Token, "game": opts.Game, "mirror": mirror}
	if at.Guest != "" || at.Invite != "" {
		greeting["guest"], greeting["invite"], greeting["name"] = at.Guest, at.Invite, at.Name
	}
	if err := c.Call(ctx, "hello", greeting, &hello); err != nil {
		_ = c.ws.CloseNow()
		<-c.ended
		return nil, fmt.Errorf("greet the node at %s: %w", api, err)
	}
	c.member, c.guest, c.token = hello.Member, hello.Guest, cmp.Or(hello.Guest, at.Token)
	return c, nil
}

func (c *Client) connect(ctx context.Context, api string, opts Options) error {
	dial := opts.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	var outbox atomic.Pointer[wire.Outbox]
	transport := &http.Transport{TLSClientConfig: opts.TLS.Clone(), DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		socket, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		o := wire.NewOutbox(socket)
		outbox.Store(o)
		return o, nil
	}}
	defer transport.CloseIdleConnections()
	ws, response, err := websocket.Dial(ctx, api, &websocket.DialOptions{ //nolint:bodyclose // the library closes it
		HTTPClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the token goes to api alone
		},
		OnPingReceived: func(ctx context.Context, payload []byte) bool { return outbox.Load().AllowPong(ctx, payload) },
	})
	if err != nil {
		return refusedUpgrade(response, err)
	}
	ws.SetReadLimit(-1)
	c.ws, c.outbox = ws, outbox.Load()
	return nil
}

// Guest returns a guest's credential, which is a secret, or "" if the client is no guest.
func (c *Client) Guest() string { return c.guest }

// Member returns the member id of the node, or of the guest.
func (c *Client) Member() string { return c.member }

// Close ends the view. Requests that were sent still take effect, but perhaps
// after Close has returned, and calls that have no reply yet fail with ErrClosed.
// It returns an error if the node did not confirm that it had received them all.
func (c *Client) Close() error {
	wasOpen := c.end(ErrClosed)
	c.notifications.Close()
	err := c.ws.Close(websocket.StatusNormalClosure, "")
	<-c.ended
	if wasOpen {
		return err
	}
	return nil
}

// end fails the calls in flight and all later ones, and reports whether it was the first to.
func (c *Client) end(err error) bool {
	c.mu.Lock()
	calls, first := c.calls, c.err == nil
	if first {
		c.calls, c.err = nil, err
	}
	c.mu.Unlock()
	for _, call := range calls {
		call.err = err
		call.complete()
	}
	c.transport.CloseIdleConnections()
	return first
}
