package ingress

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// Whatever a caller writes in X-Forwarded-For, it is known by the address that its socket or its proxy has seen.
func FuzzForwardedFor(f *testing.F) {
	f.Add("127.0.0.1, [::1]:80", "10.0.0.0/8")
	f.Add("10.0.0.2,,unknown", " ::ffff:10.0.0.2 ")
	caller, proxy := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.0.0.2")
	f.Fuzz(func(t *testing.T, header, network string) {
		p, err := parseProxies([]string{proxy.String(), network})
		if err != nil || p.named(caller) {
			p = proxies{netip.PrefixFrom(proxy, 32)}
		}
		if again, err := parseProxies([]string{p[len(p)-1].String()}); err != nil || again[0] != p[len(p)-1] {
			t.Fatalf("%v reads back as %v, %v", p, again, err)
		}
		for peer, headers := range map[netip.Addr][]string{caller: {header}, proxy: {header + "," + caller.String()}, netip.IPv6Loopback(): {header, caller.String()}} {
			if got, ok := p.client(peer, headers); !ok || got != caller {
				t.Fatalf("%q from %v is taken for %v", headers, peer, got)
			}
		}
	})
}

// An address that is taken is a WebSocket's, is encrypted unless it is on loopback, and stays as it is when it is given again.
func FuzzGuestsURL(f *testing.F) {
	for _, seed := range []string{"https://example.org/game/", "ws://localhost:80/v1", "wss://example.org/game?", " wss://[::1]/a%2Fb "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseURL(text, false)
		if err != nil && node.ReasonOf(err) != node.ErrInvalid {
			t.Fatalf("the error is %v", err)
		}
		if got == "" {
			return
		}
		u, err := url.Parse(got)
		if err != nil || !strings.HasSuffix(got, sidecar.APIPath) || u.Scheme != "wss" && (u.Scheme != "ws" || !sidecar.IsLoopback(u.Hostname())) {
			t.Fatalf("it gives %q: %v", got, err)
		}
		if again, err := parseURL(got, false); again != got {
			t.Fatalf("%q reads back as %q, %v", got, again, err)
		}
	})
}
