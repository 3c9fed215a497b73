package monitor

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/worldnode/worldnode/node"
)

const windowsAddrInUse = syscall.Errno(10048)

// listen returns the listener, and the host and port at which this machine finds it.
func listen(opts Options) (net.Listener, string, error) {
	addr := strings.TrimSpace(opts.Addr)
	host, port, err := net.SplitHostPort(addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, "", node.ErrInvalid.Errorf("--metrics %.80q is not HOST:PORT with a port from 0 to 65535; try 127.0.0.1:9410", addr)
	}
	if !isLocal(addr) && !opts.AllowRemote {
		return nil, "", node.ErrInvalid.Errorf("--metrics %.80q is not loopback, and whoever reaches it can read it; use 127.0.0.1:%s, or add --allow-remote-metrics", addr, port)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddrInUse) {
		return nil, "", node.ErrTaken.Errorf("--metrics %s is already in use; stop the program that has it, or choose another port (0 picks a free one)", addr)
	} else if err != nil {
		return nil, "", node.ErrInvalid.Errorf("--metrics: %w; choose an address of this machine, and a port above 1023", err)
	}
	at := *listener.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	return listener, at.String(), nil
}
