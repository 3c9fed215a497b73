package sidecar

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/worldnode/worldnode/node/internal/wire"
)

// sequencerRig stands in for both the transport and the view. Its events are waiting until flushEvents.
type sequencerRig struct {
	*sequencer
	t          *testing.T
	disconnect context.CancelFunc
	flushed    chan struct{}

	mu   sync.Mutex
	sent []string
}

func withSequencer(t *testing.T, test func(*testing.T, *sequencerRig)) {
	synctest.Test(t, func(t *testing.T) {
		connected, disconnect := context.WithCancel(t.Context())
		r := &sequencerRig{t: t, disconnect: disconnect, flushed: make(chan struct{})}
		r.sequencer = newSequencer(connected, r, encoder{Encoding: wire.JSON, log: slog.New(slog.DiscardHandler), connected: connected}, r, replyBudget)
		defer r.close()
		defer disconnect()
		go r.run()
		test(t, r)
	})
}

func (r *sequencerRig) awaitRoom() bool     { return r.connected.Err() == nil }
func (r *sequencerRig) send(message []byte) { r.sendAll([][]byte{message}) }

func (r *sequencerRig) sendAll(messages [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range messages {
		r.sent = append(r.sent, string(m))
	}
}

func (r *sequencerRig) ChangesWaiting() bool { return !isClosed(r.flushed) }

func (r *sequencerRig) Drain(ctx context.Context) error {
	await(ctx, r.flushed)
	return ctx.Err()
}

func (r *sequencerRig) flushEvents() {
	r.sendEvent([]byte("event"))
	close(r.flushed)
}

// wantSent compares all that has been sent, once every goroutine has gone as far as it can.
func (r *sequencerRig) wantSent(want string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	same(r.t, strings.Join(r.sent, " "), want)
}

// settling calls settle, and returns what reports whether that has returned.
func (r *sequencerRig) settling() (settled func() bool) {
	done := make(chan struct{})
	go func() { r.settle(); close(done) }()
	return func() bool { synctest.Wait(); return isClosed(done) }
}

func TestOnlyAReplyThatFollowsEventsWaitsForThem(t *testing.T) {
	withSequencer(t, func(t *testing.T, r *sequencerRig) {
		r.put(reply{message: []byte("get")})
		same(t, r.settling()(), true)
		r.put(reply{message: []byte("move"), followsEvents: true})
		r.put(reply{message: []byte("list")})
		settled := r.settling()
		r.wantSent("get")
		same(t, settled(), false)

		r.flushEvents()
		r.wantSent("get event move list")
		same(t, settled(), true)
	})
}

func TestADeferredReplyFollowsChangesWithoutHoldingUpOthers(t *testing.T) {
	withSequencer(t, func(t *testing.T, r *sequencerRig) {
		answer := func(id string) string { return `{"jsonrpc":"2.0","id":` + id + `,"result":{}}` }
		go r.putDeferred([]byte("1"), nil, nil, true)
		synctest.Wait()
		r.putDeferred([]byte("2"), nil, nil, false)
		r.wantSent(answer("2"))
		same(t, r.settling()(), true)

		r.flushEvents()
		r.wantSent(answer("2") + " event " + answer("1"))
	})
}

func TestAWatchsEventsFollowItsReplyAndStopAtItsEnd(t *testing.T) {
	withSequencer(t, func(t *testing.T, r *sequencerRig) {
		id, known, err := r.startWatch(func() (uint64, error) { return 7, nil })
		check(t, err)
		go r.sendWatchEvent(id, [][]byte{[]byte("page1"), []byte("page2")})
		r.wantSent("")

		r.put(reply{message: []byte("watch"), sent: known})
		r.wantSent("watch page1 page2")

		r.endWatch(id)
		r.sendWatchEvent(id, [][]byte{[]byte("late")})
		r.wantSent("watch page1 page2")
	})
}

func TestAnEventThatIsHeldBackIsDroppedIfItsWatchEnds(t *testing.T) {
	withSequencer(t, func(t *testing.T, r *sequencerRig) {
		id, known, err := r.startWatch(func() (uint64, error) { return 7, nil })
		check(t, err)
		go r.sendWatchEvent(id, [][]byte{[]byte("page")})
		synctest.Wait()
		r.endWatch(id)
		r.put(reply{message: []byte("watch"), sent: known})
		r.wantSent("watch")
	})
}

func TestNothingWaitsForAClientThatHasGone(t *testing.T) {
	withSequencer(t, func(t *testing.T, r *sequencerRig) {
		r.put(reply{message: []byte("move"), followsEvents: true})
		settled := r.settling()
		r.disconnect()
		same(t, settled(), true)
		r.wantSent("")
	})
}
