package ingress

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const domain = "play.worldnode.test"

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// selfSigned returns a certificate for names and for 127.0.0.1, and its key.
func selfSigned(t *testing.T, until time.Time, names ...string) (cert, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ok(t, err)
	template := &x509.Certificate{DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: until.AddDate(-1, 0, 0), NotAfter: until}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	ok(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(private)
	ok(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})
}

func tomorrow() time.Time { return time.Now().AddDate(0, 0, 1) }

func file(t *testing.T, parts ...[]byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	ok(t, os.WriteFile(path, bytes.Join(parts, nil), 0o600))
	return path
}

// records is a log that a test can wait on.
type records struct {
	mu   sync.Mutex
	text strings.Builder
}

func (r *records) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *records) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

func (r *records) await(t *testing.T, text string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(r.String(), text); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%q was never logged:\n%s", text, r)
		}
	}
}

// served is a port that answers each request with its caller's address.
type served struct {
	*Port
	log  *records
	stop func()
}

func serve(t *testing.T, opts Options) *served {
	t.Helper()
	log := new(records)
	opts.Log = slog.New(slog.NewTextHandler(log, nil))
	if opts.Addr == "" {
		opts.Addr = "127.0.0.1:0"
	}
	port, err := Open(opts)
	ok(t, err)
	server := &http.Server{ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0), Handler: port.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprint(w, host)
	}))}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(port) })
	s := &served{port, log, func() { _ = server.Close(); serving.Wait() }}
	t.Cleanup(s.stop)
	return s
}

func (s *served) run(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
}

// handshake connects as a browser that trusts only root does.
func (s *served) handshake(root []byte) (*x509.Certificate, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(root)
	conn, err := tls.Dial("tcp", s.Addr().String(), &tls.Config{RootCAs: roots, ServerName: domain, NextProtos: []string{"h2", http1}})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0], nil
}

func TestBadOptionsNameTheWayOut(t *testing.T) {
	cert, key := selfSigned(t, tomorrow(), domain)
	_, otherKey := selfSigned(t, tomorrow(), domain)
	old, oldKey := selfSigned(t, time.Now().AddDate(0, 0, -1), domain)
	for want, opts := range map[string]Options{
		"add --guests-acme DOMAIN or --guests-cert FILE": {Addr: "192.0.2.1:80"},
		"is not HOST:PORT":                      {Addr: "443"},
		"choose one":                            {CertFile: "a", ACME: ACME{Domain: domain}},
		"need --guests-acme DOMAIN":             {ACME: ACME{Email: "a@b.test"}},
		"--guests-key needs":                    {KeyFile: "a"},
		"there is no file":                      {CertFile: filepath.Join(t.TempDir(), "absent")},
		"cannot read":                           {CertFile: t.TempDir()},
		"too large":                             {CertFile: file(t, make([]byte, maxCertFile+1))},
		"has no certificate in PEM form":        {CertFile: file(t, key), KeyFile: file(t, cert)},
		"name the key's file with --guests-key": {CertFile: file(t, cert)},
		"has a password":                        {CertFile: file(t, cert, bytes.ReplaceAll(key, []byte("PRIVATE"), []byte("ENCRYPTED PRIVATE")))},
		"does not go with the key":              {CertFile: file(t, cert, otherKey)},
		"renew it":                              {CertFile: file(t, old, oldKey)},
		`"192.0.2.1" is not a domain name`:      {ACME: ACME{Domain: "192.0.2.1"}},
		`"https://a.test" is not a domain name`: {ACME: ACME{Domain: "https://a.test"}},
		`"*.a.test" is not a domain name`:       {ACME: ACME{Domain: "*.a.test"}},
		"is not an https: address":              {ACME: ACME{Domain: domain, Directory: "staging"}},
		`"nginx" is not the address`:            {Proxies: []string{"nginx"}},
		`"0.0.0.0/0" is not the address`:        {Proxies: []string{"0.0.0.0/0"}},
		"is not an address such as wss://":      {URL: domain},
		"is not encrypted; use wss:":            {URL: "http://" + domain},
	} {
		if opts.Addr == "" {
			opts.Addr = "127.0.0.1:0"
		}
		if _, err := Open(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestPlayersAreGivenAnAddressThatTheCertificateCovers(t *testing.T) {
	named, namedKey := selfSigned(t, tomorrow(), "*.worldnode.test", domain)
	unnamed, unnamedKey := selfSigned(t, tomorrow())
	for want, opts := range map[string]Options{
		"ws://127.0.0.1:PORT/v1":       {},
		"wss://" + domain + ":PORT/v1": {CertFile: file(t, named, namedKey)},
		"wss://127.0.0.1:PORT/v1":      {CertFile: file(t, unnamed, unnamedKey)},
		"wss://xn--bcher-kva.test/v1":  {ACME: ACME{Domain: " Bücher.test. ", Directory: "https://127.0.0.1:1"}},
		"wss://" + domain + "/game/v1": {URL: "https://" + domain + "/game/"},
		"wss://" + domain + ":8443/v1": {URL: "wss://" + domain + ":8443/v1"},
		"ws://" + domain + "/plain/v1": {URL: "ws://" + domain + "/plain", AllowPlain: true},
	} {
		s := serve(t, opts)
		if want = strings.Replace(want, "PORT", fmt.Sprint(s.Addr().(*net.TCPAddr).Port), 1); s.URL != want {
			t.Errorf("the address is %s, not %s", s.URL, want)
		}
	}
}

func TestCertificateFilesWorkAsPeopleSaveThem(t *testing.T) {
	cert, key := selfSigned(t, tomorrow(), domain)
	crlf := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf(append(cert, key...)))
	ok(t, err)
	for name, opts := range map[string]Options{
		"two files":              {CertFile: file(t, cert), KeyFile: file(t, key)},
		"the key first":          {CertFile: file(t, key, cert)},
		"a byte order mark":      {CertFile: file(t, []byte("\ufeff"), crlf(cert)), KeyFile: file(t, []byte("\ufeff"), crlf(key))},
		"UTF-16":                 {CertFile: file(t, utf16)},
		"with openssl's remarks": {CertFile: file(t, []byte("Bag Attributes\n    localKeyID: 01\n"), cert, bytes.TrimSpace(key))},
	} {
		if _, err := serve(t, opts).handshake(cert); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARenewedCertificateIsUsedOnceBothFilesHaveChanged(t *testing.T) {
	first, firstKey := selfSigned(t, tomorrow(), domain)
	second, secondKey := selfSigned(t, tomorrow(), domain)
	opts := Options{CertFile: file(t, first), KeyFile: file(t, firstKey)}
	s := serve(t, opts)

	ok(t, os.WriteFile(opts.CertFile, second, 0o600))
	s.certificates.refresh(t.Context())
	s.certificates.refresh(t.Context())
	_, err := s.handshake(first)
	ok(t, err)
	if warnings := strings.Count(s.log.String(), "the last one stays in use"); warnings != 1 {
		t.Errorf("%d warnings:\n%s", warnings, s.log)
	}

	ok(t, os.WriteFile(opts.KeyFile, secondKey, 0o600))
	s.run(t)
	s.log.await(t, "has changed")
	_, err = s.handshake(second)
	ok(t, err)
}

func TestOnlyAProxyIsBelievedAboutWhoIsCalling(t *testing.T) {
	named, err := parseProxies([]string{"10.0.0.2", " 172.17.0.0/16"})
	ok(t, err)
	for _, c := range []struct{ peer, header, want string }{
		{"203.0.113.9", "", "203.0.113.9"},
		{"203.0.113.9", "127.0.0.1", "203.0.113.9"},
		{"203.0.113.9", "junk", "203.0.113.9"},
		{"127.0.0.1", "", "127.0.0.1"},
		{"127.0.0.1", "127.0.0.1, 203.0.113.9", "203.0.113.9"},
		{"::1", "junk\n[2001:db8::1]:5000", "2001:db8::1"},
		{"10.0.0.2", "198.51.100.1, ::ffff:203.0.113.9, 172.17.0.5", "203.0.113.9"},
		{"10.0.0.3", "203.0.113.9", "10.0.0.3"},
		{"10.0.0.2", "", "refused"},
		{"127.0.0.1", "unknown", "refused"},
	} {
		peer, _ := parseHop(c.peer)
		client, believed := named.client(peer, strings.FieldsFunc(c.header, func(r rune) bool { return r == '\n' }))
		if got := map[bool]string{true: client.String(), false: "refused"}[believed]; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}

	s := serve(t, Options{Proxies: []string{"127.0.0.1"}})
	for header, want := range map[string]string{"203.0.113.9": "203.0.113.9", "": "must put the caller's IP address in X-Forwarded-For"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.Addr().String(), nil)
		ok(t, err)
		if header != "" {
			request.Header.Set(forwardedFor, header)
		}
		if got := bodyOf(t, http.DefaultClient, request); !strings.Contains(string(got), want) {
			t.Errorf("with %q, the answer is %s", header, got)
		}
	}
}

func bodyOf(t *testing.T, client *http.Client, request *http.Request) []byte {
	answer, err := client.Do(request)
	ok(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	ok(t, err)
	return body
}
