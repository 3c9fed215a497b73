package sidecar

import (
	"context"
	"sync"

	"github.com/worldnode/worldnode/node/internal/wire"
)

// sequencer merges a connection's replies and its view's events into the one order that the client reads.
//
// The rule is that a cause goes before its effect. Replies keep the order of their requests, events keep the view's
// order, and the two interleave freely unless one depends on the other:
//
//   - A reply that reports changes follows the events that the view has queued so far. That is the reply to a move,
//     to a mirror's write, and to a decision or a request that others' writes led to.
//   - A watch's events follow the reply that names the watch, and stop when it ends.
//
// Those two waits would deadlock if a reply that follows events stood ahead of a new watch's reply, since that watch's
// snapshot would be among the events. And a move or an unwatch drops events that such a reply is to follow. So a call
// that changes the view's subscriptions first waits, in settle, until no queued reply follows events.
type sequencer struct {
	connected context.Context
	to        sink
	enc       encoder
	events    eventQueue

	budget    int // of replies
	replies   *wire.Queue[reply]
	following sync.WaitGroup // counts the queued replies that follow events

	// mu is held while a watch starts or ends, and while one of its events is sent.
	mu      sync.Mutex
	watches map[uint64]chan struct{} // each is closed once the client knows the watch's id
}

// sink is what a sequencer needs of a transport.
type sink interface {
	awaitRoom() bool
	send(message []byte)
	sendAll(messages [][]byte)
}

// eventQueue is what a sequencer needs of a node.View.
type eventQueue interface {
	Drain(context.Context) error
	ChangesWaiting() bool
}

// reply is a message waiting for its turn, or else a write that is answered once it is on disk.
type reply struct {
	message []byte

	id    []byte
	write started

	followsEvents bool
	sent          chan struct{} // if set, it is closed once the message is out
}

func (r reply) cost() int {
	if r.write != nil {
		return len(r.id) + 2*itemCost
	}
	return cap(r.message) + itemCost
}

func newSequencer(connected context.Context, to sink, enc encoder, events eventQueue, budget int) *sequencer {
	return &sequencer{
		connected: connected, to: to, enc: enc, events: events, budget: budget,
		replies: wire.NewQueue[reply](budget), watches: map[uint64]chan struct{}{},
	}
}

// run sends replies until close, or drops them once the client has gone.
func (q *sequencer) run() {
	for {
		r, err := q.replies.Take(context.Background())
		if err != nil {
			return
		}
		if r.write != nil {
			result, err := r.write.result(q.enc)
			r.message = q.enc.reply(r.id, result, err)
		}
		if r.followsEvents {
			_ = q.awaitEvents() // it fails only if the connection is ending
		}
		if q.to.awaitRoom() {
			q.to.send(r.message)
		}
		if r.followsEvents {
			q.following.Done()
		}
		if r.sent != nil {
			close(r.sent)
		}
	}
}

// close says that no more replies will come.
func (q *sequencer) close() { q.replies.Close() }

// put queues a reply, waiting while the queue is full. Only the goroutine that calls settle may set followsEvents.
func (q *sequencer) put(r reply) {
	if r.followsEvents {
		q.following.Add(1)
	}
	q.replies.Put(r, r.cost())
}

// putDeferred queues the reply of a call that has given up its turn. If that follows changes, it waits for them
// before it joins the queue, and not at its head, where it would hold up the replies behind it.
func (q *sequencer) putDeferred(id []byte, result any, err error, followsChanges bool) {
	if followsChanges && q.changesWaiting() {
		_ = q.awaitEvents() // it fails only if the connection is ending
	}
	q.put(reply{message: q.enc.reply(id, result, err)})
}

// offer queues a notification among the replies, and reports whether it did. It never waits, and
// leaves half of the queue free, so that it cannot hold up the requests of a client that does not read.
func (q *sequencer) offer(message []byte) bool {
	r := reply{message: message}
	return q.replies.Offer(r, r.cost(), q.budget/2)
}

// settle returns once every reply that follows events has been sent, or dropped because the client has gone.
func (q *sequencer) settle() { q.following.Wait() }

// awaitEvents returns once the events that the view has queued so far have been sent.
func (q *sequencer) awaitEvents() error { return q.events.Drain(q.connected) }

// changesWaiting reports whether a reply that follows changes would have to wait.
func (q *sequencer) changesWaiting() bool { return q.events.ChangesWaiting() }

// startWatch calls start, and holds back the events of the watch that it makes until known is closed.
func (q *sequencer) startWatch(start func() (uint64, error)) (id uint64, known chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if id, err = start(); err != nil {
		return 0, nil, err
	}
	q.watches[id] = make(chan struct{})
	return id, q.watches[id], nil
}

// endWatch drops an event of that watch which the view has already handed over.
func (q *sequencer) endWatch(id uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.watches, id)
}

// sendEvent sends an event that belongs to no watch.
func (q *sequencer) sendEvent(message []byte) { q.to.send(message) }

// sendWatchEvent sends an event's messages after the reply that names their watch, and not at all once it has ended.
func (q *sequencer) sendWatchEvent(id uint64, messages [][]byte) {
	q.mu.Lock()
	known := q.watches[id]
	q.mu.Unlock()
	if known == nil || !await(q.connected, known) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.watches[id] != nil {
		q.to.sendAll(messages)
	}
}
