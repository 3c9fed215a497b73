package sidecar

import (
	"crypto/subtle"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/worldnode/worldnode/node"
)

// originPolicy keeps web pages out: by Origin those that ask directly, and by Host those
// that point a name of their own at this machine, which is DNS rebinding.
type originPolicy struct {
	remote  bool
	host    string // as given in Options.Addr
	origins []string
}

func newOriginPolicy(opts Options) (originPolicy, error) {
	p := originPolicy{remote: opts.AllowRemote, host: hostname(strings.TrimSpace(opts.Addr))}
	for _, given := range opts.Origins {
		origin := strings.TrimSpace(given)
		if origin != "*" && origin != "null" {
			u, err := url.Parse(origin)
			if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") ||
				!strings.EqualFold(strings.TrimSuffix(origin, "/"), u.Scheme+"://"+u.Host) {
				return p, node.ErrInvalid.Errorf(`%q is not an origin; give a scheme and a host, such as https://game.example, or "null", or "*"`, given)
			}
			// Browsers leave out a scheme's own port.
			origin = u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		}
		p.origins = append(p.origins, strings.ToLower(origin))
	}
	return p, nil
}

func hostname(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

func (p originPolicy) check(r *http.Request) error {
	if !p.allowsHost(hostname(r.Host)) {
		return node.ErrForbidden.Errorf("the Host %.80q is not this node's; connect to the address in its ready line", r.Host)
	}
	for _, origin := range r.Header.Values("Origin") {
		if !p.allowsOrigin(strings.ToLower(origin), strings.ToLower(r.Host)) {
			return node.ErrForbidden.Errorf("pages from the origin %.80q may not use this node; start it with that origin allowed", origin)
		}
	}
	return nil
}

// allowsHost ignores the port, which a tunnel changes and a page gains nothing by.
func (p originPolicy) allowsHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return IsLoopback(host) || p.remote && host != "" && (err == nil || strings.EqualFold(host, p.host))
}

func (p originPolicy) allowsOrigin(origin, ownHost string) bool {
	if slices.Contains(p.origins, "*") || slices.Contains(p.origins, origin) {
		return true
	}
	scheme, host, _ := strings.Cut(origin, "://")
	return (scheme == "http" || scheme == "https") && (host == ownHost || IsLoopback(hostname(host)))
}

func (s *Server) isToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(s.info.Token)) == 1
}

const maxUnauthenticated = 256

// unauthenticatedConns holds the connections that have not shown a token or a credential. When it is full, the oldest
// from the address that has the most is closed, so that idle connections cannot keep a game out.
type unauthenticatedConns struct {
	limit int

	mu      sync.Mutex
	waiting []waitingConn
	counts  map[netip.Prefix]int
}

type waitingConn struct {
	socket net.Conn
	from   netip.Prefix
}

func (l *unauthenticatedConns) add(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[netip.Prefix]int{}
	}
	l.removeLocked(socket)
	if len(l.waiting) >= l.limit {
		oldest := slices.MaxFunc(l.waiting, func(a, b waitingConn) int { return l.counts[a.from] - l.counts[b.from] }).socket
		l.removeLocked(oldest)
		hangUp(oldest)
	}
	from := networkOf(socket.RemoteAddr().String())
	l.waiting = append(l.waiting, waitingConn{socket, from})
	l.counts[from]++
}

func (l *unauthenticatedConns) remove(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removeLocked(socket)
}

func (l *unauthenticatedConns) removeLocked(socket net.Conn) {
	at := slices.IndexFunc(l.waiting, func(c waitingConn) bool { return c.socket == socket })
	if at < 0 {
		return
	}
	from := l.waiting[at].from
	l.waiting = slices.Delete(l.waiting, at, at+1)
	if l.counts[from]--; l.counts[from] == 0 {
		delete(l.counts, from)
	}
}

// hangUp closes a socket at once. Closing one that has TLS would first wait to say goodbye.
func hangUp(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	socket.Close()
}

// networkOf returns what counts as one client's address: an IPv4 address, or the /56 that a home is given.
// It takes an address with a port or without. All that it cannot read count as one.
func networkOf(remote string) netip.Prefix {
	ip, err := netip.ParseAddr(remote)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(remote)
		ip = withPort.Addr()
	}
	ip = ip.Unmap()
	bits := ip.BitLen()
	if ip.Is6() && !ip.IsLoopback() {
		bits = 56
	}
	network, _ := ip.Prefix(bits) // which are never too many
	return network
}
