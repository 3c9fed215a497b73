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

// listen returns the listener, and the host and port at which clients find it.
func listen(opts Options) (net.Listener, string, error) {
	if opts.Listener != nil {
		if addr, ok := opts.Listener.Addr().(*net.TCPAddr); ok {
			return opts.Listener, "localhost:" + strconv.Itoa(addr.Port), nil
		}
		return opts.Listener, "localhost", nil
	}
	addr := cmp.Or(strings.TrimSpace(opts.Addr), "127.0.0.1:0")
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil:
		return nil, "", node.ErrInvalid.Errorf("the API address %q is not HOST:PORT with a port from 0 to 65535; try 127.0.0.1:4100", addr)
	case !isLoopback(host) && !opts.AllowRemote:
		return nil, "", node.ErrInvalid.Errorf("the API address %q is not loopback, and the API is not encrypted; use 127.0.0.1:%s, or allow remote clients", addr, port)
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	switch {
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, windowsAddrInUse):
		return nil, "", node.ErrTaken.Errorf("the API address %s is already in use; stop the program that has it, or choose another port (0 picks a free one)", addr)
	case err != nil:
		return nil, "", fmt.Errorf("open the API address: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		return listener, "127.0.0.1:" + strconv.Itoa(bound.Port), nil
	}
	return listener, bound.String(), nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
