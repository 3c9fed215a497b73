package sidecar

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/worldnode/worldnode/node"
)

const windowsAddrInUse = syscall.Errno(10048)

// ErrNotLoopback is among the causes of an error about an address that others could reach.
var ErrNotLoopback = errors.New("is not loopback")

// listen returns the listener, and the host and port at which clients find it.
func listen(opts Options) (net.Listener, string, error) {
	if opts.Listener != nil {
		if addr, ok := opts.Listener.Addr().(*net.TCPAddr); ok {
			return opts.Listener, "localhost:" + strconv.Itoa(addr.Port), nil
		}
		return opts.Listener, "localhost", nil
	}
	listener, at, err := Listen(cmp.Or(strings.TrimSpace(opts.Addr), "127.0.0.1:0"), opts.AllowRemote)
	if err != nil {
		return nil, "", fmt.Errorf("the API address %w", err)
	}
	return listener, at, nil
}

// Listen opens HOST:PORT for a plain HTTP server, by the rules of Options.Addr. It also returns the
// host and port at which this machine finds it. An error's text starts with the address.
func Listen(addr string, allowRemote bool) (net.Listener, string, error) {
	addr = strings.TrimSpace(addr)
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil:
		return nil, "", node.ErrInvalid.Errorf("%.80q is not HOST:PORT with a port from 0 to 65535; try 127.0.0.1:0, which picks a free one", addr)
	case !IsLoopback(host) && !allowRemote:
		return nil, "", node.ErrInvalid.Errorf("%.80q %w, and nothing on it is encrypted; use 127.0.0.1:%s, or allow remote clients", addr, ErrNotLoopback, port)
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	switch {
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, windowsAddrInUse):
		return nil, "", node.ErrTaken.Errorf("%s is already in use; stop the program that has it, or choose another port (0 picks a free one)", addr)
	case err != nil:
		return nil, "", node.ErrInvalid.Errorf("%.80q cannot be opened: %w; choose an address of this machine, and a port above 1023", addr, err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		return listener, "127.0.0.1:" + strconv.Itoa(bound.Port), nil
	}
	return listener, bound.String(), nil
}

// IsLoopback reports whether a host name or an IP address is that of this machine alone.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
