package sidecar

import (
	"context"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/internal/wire"
)

const (
	// maxDeferred bounds a connection's calls that are waiting for other members, and maxUnanswered
	// its writes without an id that are waiting for the disk. Past either, its requests wait.
	maxDeferred   = 4096
	maxUnanswered = 4096

	// moveGrace is how long a move may go on loading once its client has gone, for
	// the sake of the writes that were sent behind it.
	moveGrace = 3 * time.Second
)

// dispatcher runs a connection's requests one at a time, in the order received, and gives their replies to the sequencer.
type dispatcher struct {
	connected context.Context
	session   *session
	out       *sequencer
	meter     *meter
	mirror    bool // the client wants each write answered after the change that it makes

	lastWrite started // the latest that had to wait for the disk
	// cancelled drops the requests behind a call that was given up: they may be
	// meant for a room or a map that the view has not reached.
	cancelled bool

	unanswered *wire.Queue[unansweredWrite]
	deferSlots chan struct{}  // a semaphore
	waiters    sync.WaitGroup // reportFailedWrites, and a goroutine for each deferred call
}

// unansweredWrite is a write without an id, of which only a failure is told.
type unansweredWrite struct {
	started
	method, key string
}

func newDispatcher(connected context.Context, out *sequencer, c caller, s *session) *dispatcher {
	return &dispatcher{
		connected: connected, session: s, out: out, mirror: c.mirror, meter: c.meter,
		unanswered: wire.NewQueue[unansweredWrite](c.limits.unanswered), deferSlots: make(chan struct{}, c.limits.deferred),
	}
}

// run returns, and closes the sequencer, once requests is closed and every call has ended.
func (d *dispatcher) run(requests *wire.Queue[wire.Frame]) {
	defer d.out.close()
	defer d.waiters.Wait()
	defer d.unanswered.Close()
	d.waiters.Go(d.reportFailedWrites)
	for {
		frame, err := requests.Take(context.Background())
		if err != nil {
			return
		}
		if d.cancelled = d.cancelled || !d.meter.awaitTurn(); !d.cancelled {
			d.dispatch(frame)
		}
	}
}

func (d *dispatcher) dispatch(frame wire.Frame) {
	req, err := parseRequest(frame, d.session.enc.Encoding, false)
	if err != nil && (req.hasID || req.method == "") {
		d.out.put(reply{message: d.session.enc.errorReply(req.id, err)})
		return
	}
	var m method
	var result any
	if err == nil {
		m, err = d.session.findMethod(req.method)
	}
	if err == nil {
		result, err = d.call(m, req.params)
	}
	if err != nil && m.is(writes) { // it never reached the view, which answers with a started
		d.session.view.NoteRefusal(req.key(), err)
	}
	d.answer(&req, m, result, err)
}

// call runs a handler once what it depends on has happened.
func (d *dispatcher) call(m method, params wire.Item) (any, error) {
	if !m.is(writes|overtakes) && d.lastWrite != nil {
		<-d.lastWrite.Done()
	}
	if m.is(moves | subscribes) {
		d.out.settle()
	}
	ctx := context.Background()
	if m.is(cancellable) {
		ctx = d.connected
	} else if m.is(moves) {
		var stop func()
		ctx, stop = outlast(d.connected, moveGrace)
		defer stop()
	}
	began := d.meter.begin(m.price)
	result, err := m.call(ctx, d.session, params)
	d.meter.end(m.price, began)
	d.cancelled = err != nil && ctx.Err() != nil
	return result, err
}

// answer gives a handler's result to the sequencer. A request without an id is told only of a failure.
func (d *dispatcher) answer(req *request, m method, result any, err error) {
	r := reply{followsEvents: m.is(moves) && err == nil || d.mirror && m.is(writes|writesInTurn)}
	switch v := result.(type) {
	case deferred:
		d.answerLater(req, m, v)
		return
	case decision:
		d.answerLater(req, m, func(ctx context.Context) (any, error) {
			if !await(ctx, v.Done()) {
				return nil, ctx.Err()
			}
			return v.result(d.session.enc)
		})
		return
	case watchStarted:
		r.sent = v.known
	case started:
		if isClosed(v.Done()) {
			result, err = v.result(d.session.enc)
		} else {
			d.lastWrite, r.id, r.write = v, req.id, v
		}
	}
	switch onItsWay := r.write != nil; {
	case req.hasID && onItsWay:
		d.out.put(r)
	case req.hasID && err == nil && m.is(followsChanges) && d.out.changesWaiting():
		ready := result
		d.answerLater(req, m, func(context.Context) (any, error) { return ready, nil })
	case req.hasID:
		r.message = d.session.enc.reply(req.id, result, err)
		d.out.put(r)
	case onItsWay:
		d.unanswered.Put(unansweredWrite{r.write, req.method, req.key()}, 1)
	case err != nil:
		d.reject(req.method, req.key(), err)
	case r.sent != nil: // no reply will name this watch
		close(r.sent)
	}
}

func (d *dispatcher) answerLater(req *request, m method, wait deferred) {
	select {
	case d.deferSlots <- struct{}{}:
	case <-d.connected.Done():
		return
	}
	id, hasID, name, key := req.id, req.hasID, req.method, "" // req itself would keep the whole frame
	if !hasID && m.is(writes) {
		key = req.key()
	}
	d.waiters.Go(func() {
		defer func() { <-d.deferSlots }()
		switch result, err := wait(d.connected); {
		case hasID:
			d.out.putDeferred(id, result, err, m.is(writes) || m.is(followsChanges) && err == nil)
		case err != nil:
			d.reject(name, key, err)
		}
	})
}

// reportFailedWrites waits for the disk alone, never for the client.
func (d *dispatcher) reportFailedWrites() {
	for {
		write, err := d.unanswered.Take(context.Background())
		if err != nil {
			return
		}
		if _, err := write.result(d.session.enc); err != nil {
			d.reject(write.method, write.key, err)
		}
	}
}

// reject tells the client that a request without an id was refused.
func (d *dispatcher) reject(method, key string, err error) {
	enc := d.session.enc
	params := enc.rejection(key, err)
	params["method"] = truncate(method, maxID)
	if !d.out.offer(enc.notification("write.rejected", params)) {
		enc.log.Debug("dropped a refusal for a client that is not reading", "error", err)
	}
}

// outlast returns a context that ends once parent has been over for grace.
func outlast(parent context.Context, grace time.Duration) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var timer sync.WaitGroup
	timer.Go(func() {
		if !await(parent, ctx.Done()) {
			select {
			case <-ctx.Done():
			case <-time.After(grace):
				cancel()
			}
		}
	})
	return ctx, func() {
		cancel()
		timer.Wait()
	}
}
