package ingress

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node"
)

const forwardedFor = "X-Forwarded-For"

// proxies are the networks that the operator has named. Loopback is believed without that: it has no
// limits of an address, so a proxy there that was not believed would lift them for everyone.
type proxies []netip.Prefix

func parseProxies(texts []string) (p proxies, _ error) {
	for _, text := range texts {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if ip, ok := parseHop(text); ok {
			network, err = ip.Prefix(ip.BitLen())
		}
		if err != nil || network.Bits() == 0 {
			return nil, node.ErrInvalid.Errorf("--guests-proxy %.80q is not the address or the network of a proxy, such as 10.0.0.2 or 172.17.0.0/16", text)
		}
		p = append(p, network)
	}
	return p, nil
}

func (p proxies) named(ip netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// client returns who is behind a request from peer. Each proxy appends the address that called it, and whatever stands
// before that is the caller's own word. So the list is read from its end, for as long as it names proxies.
func (p proxies) client(peer netip.Addr, header []string) (_ netip.Addr, ok bool) {
	if len(header) == 0 {
		return peer, !p.named(peer)
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(header, ","), ",")) {
		if !peer.IsLoopback() && !p.named(peer) {
			break
		}
		if peer, ok = parseHop(hop); !ok {
			return peer, false
		}
	}
	return peer, true
}

// parseHop reads an address, to which some proxies add a port.
func parseHop(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	ip, err := netip.ParseAddr(text)
	if withPort, notThat := netip.ParseAddrPort(text); notThat == nil {
		ip, err = withPort.Addr(), nil
	}
	return ip.Unmap().WithZone(""), err == nil
}

func (p proxies) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, _ := parseHop(r.RemoteAddr)
		client, ok := p.client(peer, r.Header.Values(forwardedFor))
		if !ok {
			http.Error(w, "the reverse proxy must put the caller's IP address in "+forwardedFor, http.StatusBadRequest)
			return
		}
		if client != peer {
			r = r.WithContext(r.Context()) // a copy
			r.RemoteAddr = netip.AddrPortFrom(client, 0).String()
		}
		next.ServeHTTP(w, r)
	})
}
