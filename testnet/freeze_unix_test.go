//go:build unix

package testnet_test

import "testing"

func TestAFrozenMemberIsDroppedAndComesBack(t *testing.T) {
	t.Parallel()
	net := processes(t, 2)
	awake, frozen := connect(t, net, net.Peers[0], false), connect(t, net, net.Peers[1], false)
	must(frozen.Set(t.Context(), "player:pos:frozen", 1))
	awaitValue(t, awake, "player:pos:frozen", "1")

	thaw := freeze(t, net.Peers[1])
	awaitValue(t, awake, "player:pos:frozen", absent)
	must(awake.Set(t.Context(), "state:meanwhile", 2))
	thaw()
	awaitValue(t, awake, "player:pos:frozen", "1")
	awaitValue(t, frozen, "state:meanwhile", "2")
}
