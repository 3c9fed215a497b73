package doctor

import (
	"errors"
	"strings"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/replicate"
)

func on(ip string) []ma.Multiaddr {
	return []ma.Multiaddr{ma.StringCast("/ip4/" + ip + "/tcp/4001"), ma.StringCast("/ip4/" + ip + "/udp/4001/quic-v1")}
}

func TestEachKindOfNetworkGetsItsVerdictAndAdvice(t *testing.T) {
	type survey = replicate.Survey
	everywhere, lan, public := on("0.0.0.0"), on("192.168.1.2"), on("11.0.0.2")
	gotThrough := []replicate.Witness{{Sees: public[1], Tried: public, Open: public}}
	shutOut := []replicate.Witness{{Sees: public[1], Tried: public}}
	relay := []replicate.RelayInfo{{Standalone: true, Public: true}}
	for name, c := range map[string]struct {
		survey
		verdict, says string
	}{
		"loopback":              {survey{Loopback: true}, "local", "without --loopback"},
		"listening nowhere":     {survey{}, "local", "listens nowhere"},
		"alone behind a router": {survey{Bound: everywhere, Addrs: lan}, "lan", "--portmap"},
		"alone on a server":     {survey{Bound: everywhere, Addrs: public}, "likely", "TCP port 4001 and UDP port 4001"},
		"a server":              {survey{Bound: everywhere, Addrs: public, Witnesses: gotThrough}, "direct", "got through"},
		"a firewall":            {survey{Bound: everywhere, Addrs: public, Witnesses: shutOut}, "lan", "firewall"},
		"forwarded by hand":     {survey{Bound: everywhere, Addrs: lan, Witnesses: gotThrough}, "direct", "--announce 11.0.0.2"},
		"a deaf router":         {survey{Bound: everywhere, Addrs: lan, PortMap: true}, "lan", "turn on UPnP"},
		"two routers":           {survey{Bound: everywhere, Addrs: lan, PortMap: true, Forwarded: on("100.64.0.9")}, "lan", "ask your provider"},
		"a relay":               {survey{Bound: everywhere, Addrs: lan, Witnesses: shutOut, Relays: relay}, "relayed", "keeps to one port"},
		"UDP blocked":           {survey{Bound: everywhere, Addrs: lan, Witnesses: []replicate.Witness{{Sees: public[0]}}, Relays: relay}, "relayed", "UDP may be blocked"},
		"a dead relay":          {survey{Bound: everywhere, Addrs: lan, Relays: []replicate.RelayInfo{{Public: true, Err: errors.New("it is gone")}}}, "lan", "it is gone"},
		"off the internet":      {survey{Bound: everywhere, Addrs: lan}, "lan", "--internet"},
		"no DHT":                {survey{Bound: everywhere, Addrs: lan, Internet: true}, "lan", "no node of the DHT answers"},
		"a home router":         {survey{Bound: everywhere, Addrs: lan, Internet: true, PublicRelays: 2, NAT: replicate.NAT{IPv4: replicate.IndependentMapping}}, "punched", "holes can be punched"},
		"a mobile network":      {survey{Bound: everywhere, Addrs: lan, Internet: true, PublicRelays: 2, NAT: replicate.NAT{IPv4: replicate.DependentMapping}}, "restricted", "`worldnode host`"},
		"a neighbour's word":    {survey{Bound: everywhere, Addrs: lan, Witnesses: []replicate.Witness{{Sees: lan[0], Tried: lan, Open: lan}}}, "lan", "nobody could call"},
	} {
		d := Diagnose(c.survey)
		if all := d.Summary + strings.Join(d.Findings, "\n") + strings.Join(d.Advice, "\n"); d.Verdict != c.verdict || !strings.Contains(all, c.says) {
			t.Errorf("%s: want %s and %q, got %+v", name, c.verdict, c.says, d)
		}
	}
}
