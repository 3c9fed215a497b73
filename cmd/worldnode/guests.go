package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"reflect"
	"sync"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/ingress"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// acmeFolder is where, in the data folder, a host keeps its ACME account and certificate.
const acmeFolder = "acme"

// guestFlags say where and how a host serves guests.
type guestFlags struct{ ingress.Options }

func (f *guestFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Addr, "guests", "", "serve games that have no node, as guests, on `HOST:PORT`; port 0 is any that is free")
	flags.StringVar(&f.ACME.Domain, "guests-acme", "", "get a certificate for `DOMAIN` from Let's Encrypt, whose terms this accepts; port 443 must lead to --guests")
	flags.StringVar(&f.ACME.Email, "guests-acme-email", "", "give the certificate authority this `ADDRESS` to write to")
	flags.StringVar(&f.ACME.Directory, "guests-acme-directory", "", "use the ACME server at `URL` in place of Let's Encrypt")
	flags.StringVar(&f.CertFile, "guests-cert", "", "encrypt --guests with the certificate chain in a PEM `FILE`, which is read again each minute")
	flags.StringVar(&f.KeyFile, "guests-key", "", "the PEM `FILE` with that certificate's key (default: the same file)")
	flags.StringArrayVar(&f.Proxies, "guests-proxy", nil, "believe the X-Forwarded-For of a reverse proxy at this `ADDRESS` or network; repeatable")
	flags.StringVar(&f.URL, "guests-url", "", "the `URL` at which players reach --guests, if a proxy or a router comes between")
	flags.BoolVar(&f.AllowPlain, "allow-plain-guests", false, "let --guests be reached from other machines, unencrypted")
}

// guestPort is a host's port for guests. It is opened before the data folder is touched, and served once
// the rooms are ready. Without --guests it is the zero value, whose methods do nothing.
type guestPort struct {
	url    string
	port   *ingress.Port
	server *sidecar.GuestServer

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup
}

func (f guestFlags) open(dataDir string, log *slog.Logger) (*guestPort, error) {
	switch {
	case reflect.ValueOf(f).IsZero():
		return new(guestPort), nil
	case f.Addr == "":
		return nil, node.ErrInvalid.Errorf("the flags for guests need a port to serve them on; add --guests HOST:PORT")
	}
	f.ACME.Dir, f.Log = filepath.Join(dataDir, acmeFolder), log
	port, err := ingress.Open(f.Options)
	if err != nil {
		return nil, err
	}
	return &guestPort{url: port.URL, port: port}, nil
}

func (p *guestPort) serve(n *node.Node, log *slog.Logger) (err error) {
	if p.port == nil {
		return nil
	}
	if p.server, err = sidecar.StartGuests(n, sidecar.GuestOptions{Listener: p.port.Listener, Wrap: p.port.Wrap, Logger: log}); err != nil {
		return err
	}
	var ctx context.Context
	ctx, p.stopRenewing = context.WithCancel(context.Background())
	p.renewing.Go(func() { p.port.Run(ctx) })
	return nil
}

// close may be called more than once.
func (p *guestPort) close() error {
	if p.server != nil {
		p.stopRenewing()
		p.renewing.Wait()
		return p.server.Close()
	}
	if p.port != nil {
		_ = p.port.Close() // it has had no client, and may be closed already
	}
	return nil
}
