package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// visit joins as a new guest, trusting only the certificate of Go's test servers, and writes a key.
func visit(t *testing.T, server *httptest.Server, api, invite string) error {
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	guest, err := remote.DialGuest(t.Context(), remote.Endpoint{API: api, Invite: invite}, remote.Options{TLS: &tls.Config{RootCAs: roots}})
	if err != nil {
		return err
	}
	return errors.Join(
		guest.Call(t.Context(), "room.enter", params{}, nil),
		guest.Call(t.Context(), "set", params{"key": "state:visited", "value": true}, nil),
		guest.Close())
}

func TestGuestsAreNotServedInTheClearUnlessThatIsAskedFor(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.refuses("invalid", "--allow-plain-guests", "host", "--guests", "192.0.2.1:4200")
	f.refuses("invalid", "add --guests HOST:PORT", "host", "--guests-proxy", "127.0.0.1")
	absent(t, f.dir)
}

func TestAGuestPlaysOverTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	f := newFolder(t)
	_, hosted := f.serve("host", "--guests", "127.0.0.1:0",
		"--guests-cert", tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))),
		"--guests-key", tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	port, named := strings.CutPrefix(hosted.Guests, "wss://"+lender.Certificate().DNSNames[0]+":")
	if !named {
		t.Fatalf("the address %s lacks the certificate's name", hosted.Guests)
	}
	if visit(t, lender, "ws://127.0.0.1:"+port, hosted.Invite) == nil {
		t.Error("it served a guest in the clear")
	}
	if err := visit(t, lender, "wss://127.0.0.1:"+port, hosted.Invite); err != nil {
		t.Fatal(err)
	}
	contains(t, f.ok("get", "state:visited"), "true")
}

func TestBehindAProxyEachAddressHasItsOwnLimits(t *testing.T) {
	t.Parallel()
	_, hosted := newFolder(t).serve("host", "--guests", "127.0.0.1:0")
	host, err := url.Parse(hosted.Guests)
	if err != nil {
		t.Fatal(err)
	}
	var caller atomic.Value
	proxy := httptest.NewTLSServer(http.StripPrefix("/game", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: host.Host})
		r.Out.Header.Set("X-Forwarded-For", caller.Load().(string))
	}}))
	defer proxy.Close()
	api := "wss://" + proxy.Listener.Addr().String() + "/game/v1"

	caller.Store("203.0.113.1")
	for admitted := 0; err == nil && admitted < 100; admitted++ {
		err = visit(t, proxy, api, hosted.Invite)
	}
	if refusal, ok := errors.AsType[*remote.Error](err); !ok || refusal.Reason != "rate_limited" {
		t.Fatalf("a crowd from one address got %v", err)
	}
	caller.Store("203.0.113.2")
	if err := visit(t, proxy, api, hosted.Invite); err != nil {
		t.Errorf("another address got %v", err)
	}
}
