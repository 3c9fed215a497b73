package state

import (
	"maps"
	"testing"

	"github.com/worldnode/worldnode/state/value"
)

func TestKeptKeysComeBackOnlyWhereNobodyHasCarriedThemOn(t *testing.T) {
	const wolf, bat = "room:bots:pos:wolf", "room:bots:pos:bat"
	one, two := must(value.From(1)), must(value.From(2))
	before := newCrowd(1, "ana")
	before.set(0, wolf, one, true)
	before.set(0, bat, one, true)
	before.set(0, "presence:ana", one, false)
	list := before.lives[0].KeptKeys()
	before.set(0, wolf, two, true) // too late for the list

	for carriedOn, want := range map[bool]map[string]string{false: {wolf: "1", bat: "1"}, true: {wolf: "2"}} {
		c := newCrowd(1, "ana", "bo")
		if carriedOn {
			c.set(1, wolf, two, true)
		}
		c.settle()
		c.lives[0].Restore(c.now, list())
		c.settle()
		for i, got := range c.mirrors {
			if !maps.Equal(got, want) {
				t.Errorf("carried on: %v; member %d has %v", carriedOn, i, got)
			}
		}
	}
}
