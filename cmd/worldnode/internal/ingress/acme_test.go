package ingress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// authority is Pebble, the test server of Let's Encrypt. To it every name is 127.0.0.1.
type authority struct {
	addr, management string
	client           *http.Client
	certFile         string // of its own HTTPS
	log              *records
	stop             func()
}

// freeAddr is for a program that cannot say which port it was given.
func freeAddr(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	defer l.Close()
	return l.Addr().String()
}

func newAuthority(t *testing.T) *authority {
	if _, err := exec.LookPath("pebble"); err != nil {
		testenv.Skip(t, "it needs pebble, a local ACME server")
	}
	cert, key := selfSigned(t, tomorrow())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	return &authority{
		addr: freeAddr(t), management: freeAddr(t), certFile: file(t, cert, key), log: new(records),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}
}

// start has it send its challenges to a port.
func (a *authority) start(t *testing.T, challenged net.Addr) {
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	ok(t, err)
	names := &dns.Server{PacketConn: packets, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		answer := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA {
			answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(answer)
	})}
	go func() { _ = names.ActivateAndServe() }()
	t.Cleanup(func() { _ = packets.Close() })

	config, err := json.Marshal(map[string]any{"pebble": map[string]any{
		"listenAddress": a.addr, "managementListenAddress": a.management, "certificate": a.certFile, "privateKey": a.certFile,
		"tlsPort": challenged.(*net.TCPAddr).Port,
	}})
	ok(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	pebble := exec.CommandContext(ctx, "pebble", "-config", file(t, config), "-dnsserver", packets.LocalAddr().String())
	pebble.Env = append(os.Environ(), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0")
	pebble.Stdout, pebble.Stderr = a.log, a.log
	ok(t, pebble.Start())
	a.stop = func() { cancel(); _ = pebble.Wait() }
	t.Cleanup(a.stop)
	for _, addr := range []string{a.addr, a.management} {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			if conn, err := net.Dial("tcp", addr); err == nil {
				ok(t, conn.Close())
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%v\n%s", err, a.log)
			}
		}
	}
}

func (a *authority) root(t *testing.T) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+a.management+"/roots/0", nil)
	ok(t, err)
	return bodyOf(t, a.client, request)
}

func (a *authority) serve(t *testing.T, dir string) *served {
	s := serve(t, Options{ACME: ACME{Domain: domain, Email: "host@" + domain, Directory: "https://" + a.addr + "/dir", Dir: dir}})
	s.certificates.(*issued).manager.Client.HTTPClient = a.client
	return s
}

func TestAnACMEServerIssuesACertificateThatOutlastsARestart(t *testing.T) {
	t.Parallel()
	a, dir := newAuthority(t), filepath.Join(t.TempDir(), "acme")
	s := a.serve(t, dir)
	a.start(t, s.Addr())
	root := a.root(t)

	const request = "calling handler" // in its log
	if _, err := s.handshake(root); err == nil || strings.Contains(a.log.String(), request) {
		t.Fatalf("a stranger's handshake placed an order: %v\n%s", err, a.log)
	}
	s.run(t)
	s.log.await(t, "is in use")
	a.log.await(t, request)
	first, err := s.handshake(root)
	ok(t, err)

	s.stop()
	a.stop()
	s = a.serve(t, dir)
	s.run(t)
	s.log.await(t, "is in use")
	again, err := s.handshake(root)
	ok(t, err)
	if !again.Equal(first) {
		t.Error("the restart brought another certificate")
	}
}

func TestAChallengeThatDoesNotArriveIsExplained(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s := a.serve(t, t.TempDir())
	a.start(t, serve(t, Options{}).Addr()) // some other program has the port
	s.run(t)
	s.log.await(t, "its TCP port 443 must lead to --guests")
	s.log.await(t, "again_in=2m")
}
