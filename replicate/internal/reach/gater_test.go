package reach

import (
	"testing"
	"testing/synctest"
	"time"

	ma "github.com/multiformats/go-multiaddr"
)

func TestClosingRefusesNewDialsAndWaitsOnlyForARecentOne(t *testing.T) {
	addr := ma.StringCast("/ip4/127.0.0.1/tcp/4001")
	for ago, want := range map[time.Duration]time.Duration{0: dialGrace, dialGrace / 4: dialGrace * 3 / 4, time.Minute: 0} {
		synctest.Test(t, func(t *testing.T) {
			var g gater
			g.plan.Loopback = true
			if !g.InterceptAddrDial("", addr) {
				t.Fatal("an open gater refused")
			}
			time.Sleep(ago)
			began := time.Now()
			if g.close(); time.Since(began) != want {
				t.Errorf("%v after a dial it waited %v, want %v", ago, time.Since(began), want)
			}
			if g.InterceptAddrDial("", addr) {
				t.Error("a closed gater let an address through")
			}
		})
	}
}
