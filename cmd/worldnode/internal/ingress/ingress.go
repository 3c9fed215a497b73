// Package ingress opens the port at which a host serves guests. It encrypts the port with a certificate from files or by
// ACME, or takes the word of a reverse proxy for who is calling, and it works out the address that players are given.
package ingress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/state/pause"
)

// Options has the values of the flags that its errors name.
type Options struct {
	Addr       string   // --guests
	URL        string   // --guests-url
	CertFile   string   // --guests-cert
	KeyFile    string   // --guests-key
	ACME       ACME     // --guests-acme, and its companions
	Proxies    []string // --guests-proxy
	AllowPlain bool     // --allow-plain-guests
	Log        *slog.Logger
}

// certificates is where an encrypted port gets its certificate.
type certificates interface {
	get(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// refresh looks for a newer certificate, and says when to do so again. One goroutine calls it.
	refresh(context.Context) time.Duration
	// authority is the host, and perhaps port, under which players find the port that listens at addr.
	authority(addr *net.TCPAddr) string
	protocols() []string
}

// Port is a listener that has been opened for guests.
type Port struct {
	net.Listener
	// URL is the ws: or wss: address for players.
	URL string

	certificates certificates // nil if the port is plain
	proxies      proxies
}

// Open checks the options, and listens. It touches no network and writes no file until Run.
func Open(opts Options) (*Port, error) {
	p := new(Port)
	var err error
	if p.certificates, err = certificatesFor(opts); err != nil {
		return nil, err
	}
	if p.proxies, err = parseProxies(opts.Proxies); err != nil {
		return nil, err
	}
	if p.URL, err = parseURL(opts.URL, opts.AllowPlain); err != nil {
		return nil, err
	}
	p.Listener, _, err = sidecar.Listen(opts.Addr, p.certificates != nil || opts.AllowPlain)
	switch {
	case errors.Is(err, sidecar.ErrNotLoopback):
		return nil, node.ErrInvalid.Errorf("--guests %.80s is not loopback, so invites and credentials would cross the network unencrypted; "+
			"add --guests-acme DOMAIN or --guests-cert FILE, listen on 127.0.0.1 behind a reverse proxy, or on a network that you trust add --allow-plain-guests", opts.Addr)
	case err != nil:
		return nil, fmt.Errorf("--guests %w", err)
	}
	addr := p.Addr().(*net.TCPAddr)
	if p.certificates == nil {
		p.URL = cmp.Or(p.URL, "ws://"+hostPort(LocalHost(addr), addr.Port)+sidecar.APIPath)
		return p, nil
	}
	p.URL = cmp.Or(p.URL, "wss://"+p.certificates.authority(addr)+sidecar.APIPath)
	p.Listener = tls.NewListener(p.Listener, &tls.Config{GetCertificate: p.certificates.get, NextProtos: p.certificates.protocols()})
	return p, nil
}

// Wrap has next see each request as coming from the player, where a proxy has passed it on.
func (p *Port) Wrap(next http.Handler) http.Handler { return p.proxies.wrap(next) }

// Run keeps the certificate current until ctx ends. The port must be served meanwhile, since an ACME server calls it.
func (p *Port) Run(ctx context.Context) {
	for p.certificates != nil {
		if pause.For(ctx, p.certificates.refresh(ctx)) != nil {
			return
		}
	}
}

func certificatesFor(opts Options) (certificates, error) {
	switch acme := opts.ACME; {
	case acme.Domain != "" && opts.CertFile != "":
		return nil, node.ErrInvalid.Errorf("--guests-acme and --guests-cert each give a certificate; choose one")
	case acme.Domain == "" && acme.Email+acme.Directory != "":
		return nil, node.ErrInvalid.Errorf("--guests-acme-email and --guests-acme-directory need --guests-acme DOMAIN")
	case opts.CertFile == "" && opts.KeyFile != "":
		return nil, node.ErrInvalid.Errorf("--guests-key needs --guests-cert FILE")
	case acme.Domain != "":
		return newIssued(acme, opts.Log)
	case opts.CertFile != "":
		return newFiles(opts.CertFile, cmp.Or(opts.KeyFile, opts.CertFile), opts.Log)
	}
	return nil, nil
}

// parseURL takes the address of a site, or of its WebSocket, and returns the latter.
func parseURL(text string, allowPlain bool) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if err == nil {
		u.Scheme = map[string]string{"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}[u.Scheme]
	}
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || u.ForceQuery || u.RawQuery+u.Fragment != "" {
		return "", node.ErrInvalid.Errorf("--guests-url %.80q is not an address such as wss://play.example.org or wss://example.org/game", text)
	}
	if u.Scheme == "ws" && !allowPlain && !sidecar.IsLoopback(u.Hostname()) {
		return "", node.ErrInvalid.Errorf("--guests-url %.80q is not encrypted; use wss:, or on a network that you trust add --allow-plain-guests", text)
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), sidecar.APIPath)+sidecar.APIPath, ""
	return u.String(), nil
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// LocalHost returns the address under which this network finds a listener. For one on all interfaces that is the
// machine's address on its LAN, or else any other that is not loopback.
func LocalHost(listener *net.TCPAddr) string {
	if !listener.IP.IsUnspecified() {
		return listener.IP.String()
	}
	if lan, err := FindLAN(); err == nil {
		return lan.String()
	}
	addrs, _ := net.InterfaceAddrs() // without them, this machine at least finds it
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "127.0.0.1"
}
