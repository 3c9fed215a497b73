package reach

import (
	"fmt"
	"strings"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
)

func TestAnnouncementsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"Play.Example.ORG.":         "[/dns/play.example.org]",
		"203.0.113.7":               "[/ip4/203.0.113.7]",
		"[2001:db8::1]":             "[/ip6/2001:db8::1]",
		"203.0.113.7:4001":          "[/ip4/203.0.113.7/tcp/4001 /ip4/203.0.113.7/udp/4001/quic-v1]",
		"/dns4/example.org/tcp/443": "[/dns4/example.org/tcp/443]",
	} {
		if p, err := (Config{Announce: []string{" " + text + "\r\n"}}).parse(); err != nil || fmt.Sprint(p.announce) != want {
			t.Errorf("%q gave %v, %v", text, p.announce, err)
		}
	}
	for _, text := range []string{"", "0.0.0.0", "203.0.113", "example.org:0", "example.org:70000", "https://example.org", "a b", strings.Repeat("a.", 60) + "org"} {
		if err := (Config{Announce: []string{text}}).Check(); err == nil || !strings.Contains(err.Error(), "such as play.example.org") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestLoopbackModeRefusesWhateverLeavesTheMachine(t *testing.T) {
	const id = "/p2p/12D3KooWRcNrewnbDVp9z2YWZBjT6z5PXQYQVmFza7T9vvep61MQ"
	for _, cfg := range []Config{
		{Internet: true}, {Internet: true, Bootstrap: []string{"/ip4/127.0.0.1/tcp/1" + id}},
		{MDNS: true}, {PortMap: true}, {DHT: true}, {Listen: []string{"/ip4/0.0.0.0/tcp/1"}}, {Announce: []string{"example.org"}},
		{DHT: true, Bootstrap: []string{"/ip4/203.0.113.7/tcp/1" + id}},
	} {
		if cfg.Loopback = true; cfg.Check() == nil || !strings.Contains(cfg.Check().Error(), "loopback") {
			t.Errorf("%+v gave %v", cfg, cfg.Check())
		}
	}
	for addr, want := range map[string]bool{
		"/ip4/127.0.0.1/tcp/1": true, "/ip4/127.0.0.1/tcp/1" + id + "/p2p-circuit": true,
		"/ip4/203.0.113.7/tcp/1": false, "/ip4/203.0.113.7/tcp/1" + id + "/p2p-circuit": false, "/dns/localhost/tcp/1": false, "/unix/socket": false,
	} {
		if got := (plan{Config: Config{Loopback: true}}).mayDial(ma.StringCast(addr)); got != want {
			t.Errorf("may dial %s: %v", addr, got)
		}
	}
}

func TestManyIPv6AddressesDoNotCrowdOutTheLAN(t *testing.T) {
	cast := func(texts ...string) (addrs []ma.Multiaddr) {
		for _, text := range texts {
			addrs = append(addrs, ma.StringCast(text))
		}
		return addrs
	}
	ips := cast("/ip4/127.0.0.1", "/ip6/fe80::1")
	for i := range 20 {
		ips = append(ips, ma.StringCast(fmt.Sprint("/ip6/2a00::", i+1)))
	}
	got := ownAddrs(cast("/dns/example.org"), nil, cast("/ip4/0.0.0.0/tcp/1", "/ip6/::/tcp/1"), append(ips, cast("/ip4/192.168.1.2")...))
	if len(got) != MaxDirect || fmt.Sprint(got[:3]) != "[/dns/example.org/tcp/1 /ip6/2a00::1/tcp/1 /ip4/192.168.1.2/tcp/1]" {
		t.Errorf("got %v", got)
	}
}
