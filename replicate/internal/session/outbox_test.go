package session

import (
	"maps"
	"testing"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
)

func TestALinkThatTakesAnothersPlaceAsksForWhatHasNotCome(t *testing.T) {
	newOutbox := func() *outbox { return &outbox{wake: make(tasks.Signal, 1), awaited: map[string]bool{}} }
	old, next := newOutbox(), newOutbox()
	old.want("answered")
	old.want("sent")
	old.take()
	old.received("answered")
	old.want("queued")
	old.handOver(next)
	if got := next.take().wants; !maps.Equal(got, map[string]bool{"sent": true, "queued": true}) {
		t.Errorf("it asks for %v", got)
	}
}
