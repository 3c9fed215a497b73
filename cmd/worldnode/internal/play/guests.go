package play

import (
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/roles"
)

// guestPort is where the host serves phones: the guests' protocol, and the game's files. It has no seats, and so no token to give away.
// It is open while the host runs, and has the same port each time, so that guests find it again.
type guestPort struct {
	address netip.AddrPort
	page    fs.FS
	server  *sidecar.GuestServer // nil while closed
}

func (g *guestPort) open(host *node.Node, log *slog.Logger) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(g.address))
	if err != nil {
		return fmt.Errorf("listen for phones: %w", err)
	}
	g.address = netip.AddrPortFrom(g.address.Addr(), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	g.server, err = sidecar.StartGuests(host, sidecar.GuestOptions{Listener: listener, Page: guestPage(g.page, g.address), Logger: log})
	if err != nil {
		_ = listener.Close() // the failure to start is what matters
	}
	return err
}

func (g *guestPort) close() (err error) {
	if g.server != nil {
		err = g.server.Close()
	}
	g.server = nil
	return err
}

// link has the invite in its fragment, which a browser does not send. A guest needs none of the
// members' addresses that an invite has, and without them the link's QR code fits a terminal.
func (g *guestPort) link(invite string) (string, error) {
	ticket, err := roles.ParseTicket(invite)
	if err != nil {
		return "", err
	}
	ticket.Contacts = nil
	return fmt.Sprintf("http://%s/#%s", g.address, ticket), nil
}

func guestPage(page fs.FS, address netip.AddrPort) http.Handler {
	mux := http.NewServeMux()
	for pattern, name := range map[string]string{"/{$}": "guest.html", "/main.js": "main.js", "/tick.js": "tick.js", "/style.css": "style.css", "/icon.svg": "icon.svg"} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			// In some versions of Safari, 'self' does not cover a WebSocket.
			w.Header().Set("Content-Security-Policy", fmt.Sprintf("default-src 'self'; connect-src 'self' ws://%s; frame-ancestors 'none'", address))
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeFileFS(w, r, page, name)
		})
	}
	return mux
}
