package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// The guests of both systems are bare WebSockets in this process, which find the positions in a frame by their
// mark and decode nothing else. So they cost the same whichever server they play on, and leave it most of the cores.

const (
	guestCount = 200
	guestTime  = 10 * time.Second
	// mark starts a position. It is followed, in hex, by the time of sending, the sender's number and random bytes.
	mark = "<<>>"
)

// guestServer is a server, and the way onto it.
type guestServer struct {
	*process
	// seat connects the i'th guest, in room i / players. It returns the socket, and a frame that sends this position.
	seat    func(i int, position string) (*websocket.Conn, []byte)
	profile func(span string) (stop func())
}

// guest sends its position in each frame, and notes when the others' arrive. It reads and writes with no
// context, which would cost a lock that all the guests share. The trial's end closes its socket.
type guest struct {
	socket *websocket.Conn
	frame  []byte // which sends its position
	number uint16

	mu    sync.Mutex
	got   []delivery
	heard map[uint16]bool
}

// guests has 200 of them move at 30 Hz on one server, in rooms of 8.
func guests(start func(t *trial, rooms int) guestServer) workload {
	return func(t *trial) figures {
		rooms := t.size(guestCount / players)
		server, all := start(t, rooms), make([]*guest, rooms*players)
		blank := mark + hex.EncodeToString(payload())[len(mark):valueSize]
		for i := range all {
			socket, frame := server.seat(i, blank)
			all[i] = &guest{socket: socket, frame: frame, number: uint16(i), heard: map[uint16]bool{}}
			t.spawn(func() { all[i].listen(t) })
		}
		for i, g := range all {
			// Those of one room are spread over the whole frame, and so are the rooms.
			t.everyFrame(i%players*rooms+i/players, len(all), func() { g.move(t) })
		}
		for _, g := range all {
			t.await("the other guests", g.hearsAll)
		}
		t.sleep(t.span(guestTime / 2)) // to warm up, which a compiler at run time needs

		f, stop := figures{}, server.profile("host")
		played := during(func() { f["cores"] = server.coresOver(t.span(guestTime)) })
		f["MiB"] = server.peakResident()
		stop()
		t.sleep(time.Second) // what takes longer is not counted as delivered
		var took []float64
		for _, g := range all {
			took = append(took, g.latencies(played)...)
		}
		f["p50"], f["p99"] = quantile(took, 0.5), quantile(took, 0.99)
		f["Hz"] = float64(len(took)) / float64(len(all)*(players-1)) / time.Duration(played.to-played.from).Seconds()
		return f
	}
}

func (g *guest) move(t *trial) {
	var stamp [10]byte
	binary.BigEndian.PutUint64(stamp[:], uint64(time.Now().UnixNano()))
	binary.BigEndian.PutUint16(stamp[8:], g.number)
	_, position, _ := bytes.Cut(g.frame, []byte(mark))
	hex.Encode(position, stamp[:])
	t.check(g.socket.Write(context.Background(), websocket.MessageBinary, g.frame))
}

func (g *guest) listen(t *trial) {
	var frame bytes.Buffer
	for {
		_, reader, err := g.socket.Reader(context.Background())
		t.check(err)
		frame.Reset()
		_, err = frame.ReadFrom(reader)
		t.check(err)
		t.check(g.note(frame.Bytes(), time.Now().UnixNano()))
	}
}

// note records each of the other guests' positions in a frame that has arrived now.
func (g *guest) note(frame []byte, now int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for {
		var found bool
		if _, frame, found = bytes.Cut(frame, []byte(mark)); !found {
			return nil
		}
		var stamp [10]byte
		if n, _ := hex.Decode(stamp[:], frame[:min(2*len(stamp), len(frame))]); n < len(stamp) {
			return fmt.Errorf("guest %d got a position with no time: %.40q", g.number, frame)
		}
		sent, from := int64(binary.BigEndian.Uint64(stamp[:])), binary.BigEndian.Uint16(stamp[8:])
		if from/players != g.number/players {
			return fmt.Errorf("guest %d got the position of guest %d, who is in another room", g.number, from)
		}
		if from != g.number {
			g.got, g.heard[from] = append(g.got, delivery{sent, now - sent}), true
		}
	}
}

func (g *guest) hearsAll() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.heard) == players-1
}

// latencies returns the milliseconds that each position took, of those sent within a window.
func (g *guest) latencies(w window) (took []float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, d := range g.got {
		if w.from <= d.Sent && d.Sent < w.to {
			took = append(took, millis(time.Duration(d.Took)))
		}
	}
	return took
}

func (t *trial) dialSocket(address string) *websocket.Conn {
	socket, _, err := websocket.Dial(t.ctx, address, nil) //nolint:bodyclose // the library closes it
	t.check(err)
	t.atEnd(func() { _ = socket.CloseNow() })
	return socket
}

// guestHost is a host with its default settings. Each guest is a member, who sets one realtime key and watches the others'.
func guestHost(t *trial, rooms int) guestServer {
	host := t.launch("host", t.tempDir(), "--guests", "127.0.0.1:0").awaitReady()
	var invites []string
	for i := range rooms {
		maker, name := t.dial(host.endpoint, remote.Options{}), fmt.Sprintf("Room %03d", i)
		maker.call("room.create", params{"name": name}, nil)
		maker.leave()
		invites = append(invites, host.invite(name))
	}
	seat := func(i int, at string) (*websocket.Conn, []byte) {
		socket := t.dialSocket(host.Guests)
		_, _, err := socket.Read(t.ctx) // the host's greeting
		t.check(err)
		t.ask(socket, "hello", params{"protocol": 1, "invite": invites[i/players]})
		t.ask(socket, "room.enter", params{})
		t.ask(socket, "watch", params{"prefix": position})
		frame, err := cbor.Marshal(params{"method": "set", "params": params{"key": keyOf(position, i), "value": at}})
		t.check(err)
		return socket, frame
	}
	return guestServer{host.process, seat, host.profile}
}

// ask makes a request in CBOR, and passes over the notifications that come ahead of its reply.
func (t *trial) ask(socket *websocket.Conn, method string, p params) {
	request, err := cbor.Marshal(params{"id": 1, "method": method, "params": p})
	t.check(err)
	t.check(socket.Write(t.ctx, websocket.MessageBinary, request))
	for {
		var reply struct {
			ID    int
			Error *struct{ Message string }
		}
		_, frame, err := socket.Read(t.ctx)
		t.check(err)
		t.check(cbor.Unmarshal(frame, &reply))
		if reply.Error != nil {
			t.failf("%s: %s", method, reply.Error.Message)
		}
		if reply.ID != 0 {
			return
		}
	}
}
