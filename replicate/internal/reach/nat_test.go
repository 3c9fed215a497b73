package reach

import (
	"strings"
	"testing"

	ma "github.com/multiformats/go-multiaddr"
)

// overQUIC reads addresses written as "IP:port".
func overQUIC(text string) (addrs []ma.Multiaddr) {
	for field := range strings.FieldsSeq(text) {
		addrs = append(addrs, parseAnnounce(field)[1])
	}
	return addrs
}

func TestANATIsJudgedByWhatMostPeersSee(t *testing.T) {
	const lan = "192.168.1.2:1"
	for name, c := range map[string]struct {
		own, seen string
		want      NAT
	}{
		"unseen":        {lan, "", NAT{}},
		"seen once":     {lan, "11.0.0.2:7", NAT{}},
		"one port":      {lan, "11.0.0.2:7 11.0.0.2:7", NAT{IPv4: Independent}},
		"one liar":      {lan, "11.0.0.2:9 11.0.0.2:7 11.0.0.2:7", NAT{IPv4: Independent}},
		"a port each":   {lan, "11.0.0.2:7 11.0.0.2:8", NAT{IPv4: Dependent}},
		"a new address": {lan, "11.0.0.3:7 11.0.0.3:7 11.0.0.2:8 11.0.0.2:9", NAT{IPv4: Independent}},
		"a mapped port": {"11.0.0.2:1 " + lan, "11.0.0.2:7 11.0.0.2:8", NAT{IPv4: Open}},
		"only IPv6":     {"[2600::2]:1 172.17.0.1:1", "[2600::2]:1", NAT{IPv4: NoIPv4, IPv6: true}},
	} {
		if got := classify(overQUIC(c.own), overQUIC(c.seen)); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if got := classify(overQUIC(lan), []ma.Multiaddr{ma.StringCast("/ip4/11.0.0.2/tcp/7")}); got.IPv4 != NoUDP {
		t.Errorf("seen only over TCP: got %+v", got)
	}
}

func TestAnImpasseNamesTheSideAtFault(t *testing.T) {
	home, mobile, six := NAT{IPv4: Independent}, NAT{IPv4: Dependent}, NAT{IPv4: NoIPv4, IPv6: true}
	for says, i := range map[string]Impasse{
		"you cannot be reached":                    {mobile, home},
		"the other player cannot be reached":       {home, mobile},
		"each of your networks":                    {mobile, mobile},
		"your network lets no UDP out, and":        {NAT{IPv4: NoUDP}, mobile},
		"your network has only IPv6":               {six, NAT{IPv4: Open}},
		"the other player's network has only IPv6": {home, six},
		"a router or firewall dropped":             {NAT{IPv4: Dependent, IPv6: true}, six},
	} {
		if !strings.Contains(i.Error(), says) || !strings.Contains(i.Error(), Mend) {
			t.Errorf("%+v: want %q and the way out, got %q", i, says, i)
		}
	}
}

func TestAPunchCircuitIsNoOrdinaryAddress(t *testing.T) {
	circuit := ma.StringCast("/ip4/11.0.0.2/udp/1/quic-v1/p2p/QmNnooDu7bfjPFoTZYxMNLWUQJyrVwtbZg5gBMjTezGAJN/p2p-circuit")
	if got, ok := PunchCircuit(forPunching(circuit)); !ok || !got.Equal(circuit) || (plan{}).mayDial(forPunching(circuit)) {
		t.Errorf("got %v, %v", got, ok)
	}
	if got := PunchCircuits([][]byte{nil, {0xff}, circuit.Bytes(), circuit[:3].Bytes(), punchSuffix.Bytes()}); got != nil {
		t.Errorf("got %v", got)
	}
}
