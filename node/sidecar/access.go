package sidecar

import (
	"crypto/subtle"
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
	return isLoopback(host) || p.remote && host != "" && (err == nil || strings.EqualFold(host, p.host))
}

func (p originPolicy) allowsOrigin(origin, ownHost string) bool {
	if slices.Contains(p.origins, "*") || slices.Contains(p.origins, origin) {
		return true
	}
	scheme, host, _ := strings.Cut(origin, "://")
	return (scheme == "http" || scheme == "https") && (host == ownHost || isLoopback(hostname(host)))
}

func (s *Server) isToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(s.info.Token)) == 1
}

const maxUnauthenticated = 256

// unauthenticatedConns holds the connections that have not shown the token. When it is full the
// oldest is closed, so that idle connections cannot keep a game out.
type unauthenticatedConns struct {
	mu      sync.Mutex
	waiting []net.Conn
}

func (l *unauthenticatedConns) add(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) >= maxUnauthenticated {
		l.waiting[0].Close()
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	l.waiting = append(l.waiting, socket)
}

func (l *unauthenticatedConns) remove(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(c net.Conn) bool { return c == socket })
}
