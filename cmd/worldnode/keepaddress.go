package main

import (
	"net"
	"net/url"
	"path/filepath"

	"github.com/worldnode/worldnode/node/sidecar"
)

// addressPath is where --keep-address has the port and the token between runs.
func (f *dataFolder) addressPath() string { return filepath.Join(f.path, "address.json") }

// withKeptAddress returns opts with the port and the token that were kept, if they can be used.
// The caller holds the data folder, so the last run has let go of its port.
//
// A token is kept only with its port. If another program has taken that, a page
// that was trying to reconnect may have shown the token to it.
func (f *dataFolder) withKeptAddress(opts sidecar.Options) sidecar.Options {
	kept, err := readStatus(f.addressPath())
	if err != nil {
		return opts // the first run, or a damaged file that this run replaces
	}
	api, urlErr := url.Parse(kept.API)
	host, port, addrErr := net.SplitHostPort(opts.Addr)
	if urlErr != nil || addrErr != nil || port != "0" && port != api.Port() {
		return opts
	}
	again := opts
	again.Addr, again.Token = net.JoinHostPort(host, api.Port()), kept.Token
	if err := again.Check(); err != nil {
		f.stderr.logger().Warn("the last address cannot be kept, so games need the new address and token", "err", err)
		return opts
	}
	return again
}

// keepAddress writes only what has changed, so that a node on a full disk can start again.
func (f *dataFolder) keepAddress(info sidecar.Info) error {
	if kept, err := readStatus(f.addressPath()); err == nil && kept.API == info.API && kept.Token == info.Token {
		return nil
	}
	return sidecar.WriteStatusFile(f.addressPath(), params{"api": info.API, "token": info.Token})
}
