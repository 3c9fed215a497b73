package replicate

import (
	"time"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/state/pause"
)

const hurryInterval = 250 * time.Millisecond

// Hurry says whether the room is waiting for members to come back. While it is, the hosts and the members
// seen last are dialled several times a second if they have no link, so that one is back soon after an outage ends. It never blocks.
func (m *Mesh) Hurry(on bool) {
	m.hurrying.Store(on)
	m.hurryNow.Raise()
}

func (m *Mesh) hurryLoop() {
	ctx := m.room.Tasks.Ctx
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.hurryNow:
		}
		for running := true; running && m.hurrying.Load(); running = pause.For(ctx, hurryInterval) == nil {
			// A dial that has failed is made again by beatLoop, and one that hangs is hedged.
			for _, c := range m.sessions.Urge() {
				m.net.host.Dialer.Hedge(reach.PeerOf(c.Member), m.net.host.Dialer.Dialable(c.Addrs))
			}
		}
	}
}
