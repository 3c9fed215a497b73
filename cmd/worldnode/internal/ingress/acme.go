package ingress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
	"golang.org/x/net/idna"

	"github.com/worldnode/worldnode/node"
)

const (
	// Let's Encrypt allows a name five failed validations an hour, so the wait doubles up to checkEvery.
	firstRetry = 2 * time.Minute
	checkEvery = time.Hour
	// The manager renews with a third of the lifetime left, or 30 days if that is less. With half of that gone, it has been failing.
	overdueShare, overdueAtMost = 6, 15 * 24 * time.Hour
)

// ACME says where to get a certificate. Giving a domain accepts the authority's terms.
type ACME struct {
	Domain    string
	Email     string
	Directory string // "" is Let's Encrypt
	Dir       string // keeps the account's key and the certificate
}

// issued is a certificate that an ACME server issues, once it has called this port (the tls-alpn-01 challenge).
//
// Left to itself, autocert orders a certificate whenever a handshake needs one, and reports a failure only to that caller.
// Strangers could then use up the authority's rate limits, and the operator would never hear why. So only refresh asks it.
type issued struct {
	domain  string
	manager *autocert.Manager
	log     *slog.Logger

	current atomic.Pointer[tls.Certificate]
	retry   time.Duration
}

func newIssued(opts ACME, log *slog.Logger) (*issued, error) {
	domain, err := idna.Registration.ToASCII(strings.ToLower(strings.TrimSuffix(strings.TrimSpace(opts.Domain), ".")))
	if _, notIP := netip.ParseAddr(domain); err != nil || notIP == nil || !strings.Contains(domain, ".") {
		return nil, node.ErrInvalid.Errorf("--guests-acme %.80q is not a domain name; give one that points at this machine, such as play.example.org", opts.Domain)
	}
	directory := cmp.Or(strings.TrimSpace(opts.Directory), acme.LetsEncryptURL)
	if u, err := url.Parse(directory); err != nil || u.Scheme != "https" || u.Host == "" {
		return nil, node.ErrInvalid.Errorf("--guests-acme-directory %.80q is not an https: address; leave it out to use Let's Encrypt", directory)
	}
	// Each authority has its own folder, so that a certificate from a trial run is not served once the real one is named.
	id := sha256.Sum256([]byte(directory))
	return &issued{domain: domain, log: log, manager: &autocert.Manager{
		Prompt:     autocert.AcceptTOS,
		Email:      strings.TrimSpace(opts.Email),
		HostPolicy: autocert.HostWhitelist(domain),
		Cache:      autocert.DirCache(filepath.Join(opts.Dir, fmt.Sprintf("%x", id[:8]))),
		Client:     &acme.Client{DirectoryURL: directory},
	}}, nil
}

var errNotIssued = errors.New("the certificate has not been issued yet")

func (i *issued) get(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto}) {
		return i.manager.GetCertificate(hello)
	}
	if cert := i.current.Load(); cert != nil {
		return cert, nil
	}
	return nil, errNotIssued
}

func (*issued) protocols() []string { return []string{http1, acme.ALPNProto} }

// authority leaves the port out: the challenge comes to port 443, so that is the one which leads here.
func (i *issued) authority(*net.TCPAddr) string { return i.domain }

const challengeAdvice = "the domain must point at this machine, and its TCP port 443 must lead to --guests"

func (i *issued) refresh(ctx context.Context) time.Duration {
	cert, err := i.obtain(ctx)
	if err != nil {
		i.retry = min(max(2*i.retry, firstRetry), checkEvery)
		if ctx.Err() == nil {
			i.log.Error("there is no certificate, so guests cannot connect; "+challengeAdvice, "domain", i.domain, "err", err, "again_in", i.retry)
		}
		return i.retry
	}
	leaf := cert.Leaf
	if old := i.current.Swap(cert); old == nil || !old.Leaf.Equal(leaf) {
		i.log.Info("the guests' certificate is in use", "domain", i.domain, "expires", leaf.NotAfter)
	}
	if time.Until(leaf.NotAfter) < min(leaf.NotAfter.Sub(leaf.NotBefore)/overdueShare, overdueAtMost) {
		i.log.Error("the guests' certificate is overdue for renewal; "+challengeAdvice, "domain", i.domain, "expires", leaf.NotAfter)
	}
	return checkEvery
}

// obtain returns the manager's certificate, which that orders if it has none, and from then on renews.
// The call takes no context and gives up after five minutes, so a host that is stopping leaves it behind.
func (i *issued) obtain(ctx context.Context) (*tls.Certificate, error) {
	var cert *tls.Certificate
	done := make(chan error, 1)
	go func() {
		var err error
		ecdsa := []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}
		cert, err = i.manager.GetCertificate(&tls.ClientHelloInfo{ServerName: i.domain, CipherSuites: ecdsa})
		done <- err
	}()
	select {
	case err := <-done:
		return cert, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
