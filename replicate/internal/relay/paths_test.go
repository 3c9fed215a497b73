package relay

import (
	"fmt"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/roles"
)

func TestEveryRelayGetsAPlaceBeforeAnyButTheFirstGetsTwo(t *testing.T) {
	var circuits []ma.Multiaddr
	for relay := range byte(3) {
		for way := range 2 {
			id := roles.NewIdentity([32]byte{relay}).Member()
			circuits = append(circuits, ma.StringCast(fmt.Sprintf("/ip4/11.0.0.2/tcp/%d%d/p2p/%s/p2p-circuit", relay+1, way, id)))
		}
	}
	var ports string
	for _, circuit := range spread(circuits) {
		ports += " " + circuit[1].Value()
	}
	if want := " 10 11 20 30 21 31"; ports != want {
		t.Errorf("got%s, want%s", ports, want)
	}
}
