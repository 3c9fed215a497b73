package ingress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes/textfile"
)

const (
	maxCertFile = 1 << 20
	// rereadEvery is how soon a certificate that another program has renewed is in use.
	rereadEvery = time.Minute
	httpsPort   = 443
	// A WebSocket starts as an HTTP/1.1 request.
	http1 = "http/1.1"
)

// files is a certificate that the operator supplies, and renews.
type files struct {
	certPath, keyPath string
	log               *slog.Logger

	current atomic.Pointer[tls.Certificate]
	problem string // the last that was logged
}

func newFiles(certPath, keyPath string, log *slog.Logger) (*files, error) {
	f := &files{certPath: certPath, keyPath: keyPath, log: log}
	cert, err := f.load()
	f.current.Store(cert)
	return f, err
}

func (f *files) get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.current.Load(), nil }

func (*files) protocols() []string { return []string{http1} }

// refresh keeps the certificate that it has while the files are unusable, as they are halfway through a renewal.
func (f *files) refresh(context.Context) time.Duration {
	cert, err := f.load()
	if err != nil {
		if err.Error() != f.problem {
			f.log.Warn("the guests' certificate was not read again, so the last one stays in use", "err", err)
		}
		f.problem = err.Error()
		return rereadEvery
	}
	f.problem = ""
	if old := f.current.Swap(cert); !old.Leaf.Equal(cert.Leaf) {
		f.log.Info("the guests' certificate has changed", "expires", cert.Leaf.NotAfter)
	}
	return rereadEvery
}

func (f *files) authority(addr *net.TCPAddr) string {
	leaf := f.current.Load().Leaf
	host := LocalHost(addr)
	if named := slices.IndexFunc(leaf.DNSNames, func(name string) bool { return !strings.Contains(name, "*") }); named >= 0 {
		host = leaf.DNSNames[named]
	} else if len(leaf.IPAddresses) > 0 {
		host = leaf.IPAddresses[0].String()
	}
	return strings.TrimSuffix(hostPort(host, addr.Port), hostPort("", httpsPort))
}

func (f *files) load() (*tls.Certificate, error) {
	chain, err := readPEM(f.certPath)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(f.keyPath)
	switch {
	case err != nil:
		return nil, err
	case !bytes.Contains(chain, []byte("BEGIN CERTIFICATE-")):
		return nil, node.ErrInvalid.Errorf("%s has no certificate in PEM form; --guests-cert takes the chain, which is often called fullchain.pem", f.certPath)
	case !bytes.Contains(key, []byte("PRIVATE KEY-")):
		return nil, node.ErrInvalid.Errorf("%s has no private key in PEM form; name the key's file with --guests-key", f.keyPath)
	case bytes.Contains(key, []byte("ENCRYPTED PRIVATE KEY-")), bytes.Contains(key, []byte("4,ENCRYPTED")):
		return nil, node.ErrInvalid.Errorf("the key in %s has a password; make a copy without one, as with openssl pkey", f.keyPath)
	}
	cert, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, node.ErrInvalid.Errorf("the certificate in %s does not go with the key in %s (%w); give a pair, with this host's certificate first in its chain", f.certPath, f.keyPath, err)
	}
	return &cert, checkExpiry(cert.Leaf, f.certPath)
}

func checkExpiry(leaf *x509.Certificate, path string) error {
	if time.Now().After(leaf.NotAfter) {
		return node.ErrInvalid.Errorf("the certificate in %s expired on %s, so every browser refuses it; renew it", path, leaf.NotAfter.Format(time.DateOnly))
	}
	return nil
}

func readPEM(path string) ([]byte, error) {
	data, err := input.ReadFile(path, maxCertFile)
	return textfile.Decode(data), err
}
