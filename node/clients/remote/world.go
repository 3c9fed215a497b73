package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// WorldOptions says how to reach a node, and whom to tell what.
type WorldOptions struct {
	Options
	// Find returns where the node is, and is asked again for each reconnection. [ReadStatus] suits it.
	Find func() (Endpoint, error)
	// Prefix is that of the keys to mirror. "" is all of them.
	Prefix string

	// These may be nil. They are called one at a time, once the mirror holds all
	// that they tell of. They may read and write the World, but not wait for an answer.
	//
	// OnChange gets the keys whose values have changed: by one commit, by a
	// snapshot, by this client's own write, or because that was refused.
	OnChange func([]Entry)
	// OnNotification gets all but those that make up the mirror.
	OnNotification func(Notification)
	// OnConnection gets why the connection has ended, and nil once it is back.
	OnConnection func(error)
}

// World is a client that mirrors the keys, so that reading one needs no call,
// and that reconnects by itself. It is safe for concurrent use.
type World struct {
	opts    WorldOptions
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup
	news    chan struct{} // holds a token when untold has something

	scene  scene      // run's own
	resume resumption // likewise

	writing sync.Mutex // keeps writes in one order in the mirror and on the wire

	realtime focusSender
	internet atomic.Pointer[bool] // what SetInternet was last given, or nil

	mu     sync.Mutex
	client *Client
	down   error // why there is no connection to use
	guest  string
	watch  uint64
	mirror mirror
	untold [][]Entry
	room   string
	mapID  string
	focus  any // the parameters of the latest stream.focus in this map
	// peers is the other members that are live in the room.
	peers map[string]bool
}

// Connect returns a World whose view is in no room yet. ctx has no effect once it has returned.
func Connect(ctx context.Context, opts WorldOptions) (*World, error) {
	if opts.Find == nil {
		return nil, errors.New("a World needs Find, to know where its node is")
	}
	w := &World{opts: opts, news: make(chan struct{}, 1), scene: newScene()}
	w.mirror = mirror{prefix: opts.Prefix, confirmed: map[string]Entry{}, overlay: map[string]*unanswered{}, owned: map[string]change{}}
	if err := w.connect(ctx); err != nil {
		return nil, err
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.realtime.lifetime = w.ctx
	w.running.Go(w.run)
	return w, nil
}

// Close ends the view, and returns once no listener will be called again.
func (w *World) Close() error {
	w.cancel()
	w.running.Wait()
	return nil
}

// Get returns a key's value, with this client's own writes, answered or not.
func (w *World) Get(key string) (e Entry, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mirror.get(key)
}

// Keys returns those that start with prefix, in order.
func (w *World) Keys(prefix string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mirror.keys(prefix)
}

// Guest is Client.Guest. The World uses it to reconnect, and a game keeps it for its next start.
func (w *World) Guest() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.guest
}

// Place returns the view's room and map, or "" for none.
func (w *World) Place() (room, mapID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.room, w.mapID
}

// Client returns the present connection, for HTTP. While there is none, the error matches ErrClosed.
func (w *World) Client() (*Client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down != nil {
		return nil, fmt.Errorf("%w; the client is trying to reconnect", w.down)
	}
	return w.client, nil
}

// Call is [Client.Call], for any method. It returns once the mirror has all that the node sent before the reply.
func (w *World) Call(ctx context.Context, method string, params, result any) error {
	return w.Start(ctx, method, params).Wait(ctx, result)
}

// Start is Call without the wait, and so is the one for a listener to use.
func (w *World) Start(ctx context.Context, method string, params any) *Call {
	switch method {
	case focusMethod:
		return w.setFocus(ctx, params, true)
	case "room.create", "room.join", "room.enter", "room.leave", "map.enter", "save.load":
		w.realtime.flush(ctx)
		return w.start(ctx, method, params, w.realtime.moveAnswered)
	}
	return w.start(ctx, method, params, func(*Call) {})
}

// Set writes a key: at once in the mirror, which takes it back if the node refuses.
func (w *World) Set(ctx context.Context, key string, v any) *Call {
	return w.set(ctx, Write{Key: key, Value: v})
}

// SetDurable is Set for a value that must be stored, or else refused. It stores a key with no route too.
func (w *World) SetDurable(ctx context.Context, key string, v any) *Call {
	return w.set(ctx, Write{Key: key, Value: v, Durable: true})
}

// SetPrivate is Set for a value that must be sealed, or else refused.
func (w *World) SetPrivate(ctx context.Context, key string, v any) *Call {
	return w.set(ctx, Write{Key: key, Value: v, Private: true})
}

// SetExpiring is Set for a durable value that is erased once ttl has passed. A ttl of 0 is no limit.
func (w *World) SetExpiring(ctx context.Context, key string, v any, ttl time.Duration) *Call {
	return w.set(ctx, Write{Key: key, Value: v, TTL: ttl})
}

func (w *World) set(ctx context.Context, write Write) *Call {
	r, err := setRequest(write)
	if err != nil {
		return failedCall(err)
	}
	return w.write(ctx, r)
}

// Erase is Set for removing a key's value.
func (w *World) Erase(ctx context.Context, key string) *Call {
	return w.write(ctx, request{"erase", fields{"key": key}, []change{{Entry: Entry{Key: key, Erased: true}}}})
}

// Add is [Client.Add], and its result is a [Sum]. The mirror shows it at once if it has no bound, and otherwise when it is decided.
func (w *World) Add(ctx context.Context, key string, add Add) *Call {
	return w.write(ctx, addRequest(key, add))
}

// Batch writes durable keys as one commit. An entry with no Value is erased.
func (w *World) Batch(ctx context.Context, entries ...Entry) *Call {
	writes := make([]Write, len(entries))
	for i, e := range entries {
		writes[i] = Write{Key: e.Key, Value: e.Value}
		if e.Value == nil {
			writes[i] = Write{Key: e.Key, Erase: true}
		}
	}
	return w.BatchIf(ctx, nil, writes...)
}

// BatchIf is [Client.BatchIf]. The mirror shows it at once if it has no expectation and no bound, and otherwise when it is decided.
func (w *World) BatchIf(ctx context.Context, expect []Expect, writes ...Write) *Call {
	r, err := batchRequest(expect, writes)
	if err != nil {
		return failedCall(err)
	}
	return w.write(ctx, r)
}

func (w *World) write(ctx context.Context, r request) *Call {
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.writeLocked(ctx, r)
}

func (w *World) writeLocked(ctx context.Context, r request) *Call {
	w.update(func(m *mirror) []Entry { return m.write(r.changes) })
	return w.start(ctx, r.method, r.params, func(call *Call) {
		a := answer{refused: call.err != nil}
		if call.err == nil {
			_ = call.result.Decode(&a) // only a set and an add have anything in it
		}
		w.update(func(m *mirror) []Entry { return m.answered(r.changes, a) })
	})
}

// start has then called exactly once, before the call is done.
func (w *World) start(ctx context.Context, method string, params any, then func(*Call)) *Call {
	call := &Call{method: method, done: make(chan struct{}), then: then}
	var err error
	if call.client, err = w.Client(); err == nil {
		call.then = func(call *Call) {
			if call.err == nil && (method == "stream.focus" || method == "stream.stop") {
				w.mu.Lock()
				w.focus = params
				if method == "stream.stop" {
					w.focus = nil
				}
				w.mu.Unlock()
			}
			then(call)
		}
		err = call.client.send(ctx, method, params, call)
	}
	if err != nil {
		call.err = err
		call.complete()
	}
	return call
}

// update changes the mirror, and queues the news for the listener.
func (w *World) update(change func(*mirror) []Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if changes := change(&w.mirror); changes != nil && w.opts.OnChange != nil {
		if len(w.untold) >= maxUntold { // the listener is far behind, and loses only the grouping
			w.untold = [][]Entry{newestOf(w.untold)}
		}
		w.untold = append(w.untold, changes)
		select {
		case w.news <- struct{}{}:
		default:
		}
	}
}

const maxUntold = 4096

func newestOf(sets [][]Entry) (newest []Entry) {
	at := map[string]int{}
	for _, set := range sets {
		for _, e := range set {
			if i, seen := at[e.Key]; seen {
				newest[i] = e
			} else {
				at[e.Key], newest = len(newest), append(newest, e)
			}
		}
	}
	return newest
}
