//go:build !race

package lab_test

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/worldnode/worldnode/testnet/internal/lab"
)

// This file drives the system's ENet library, as Godot's own multiplayer does, for comparison. The layouts are those of its enet.h.

type enetAddress struct {
	host [4]byte
	port uint16
}

type enetEvent struct {
	kind   int32
	peer   uintptr
	_      uint8  // the channel
	_      uint32 // data
	packet *enetPacket
}

type enetPacket struct {
	_      uintptr // references
	_      uint32  // flags
	data   *byte
	length uintptr
}

const (
	enetConnect = 1
	enetReceive = 3
)

type enet struct {
	create        func(address *enetAddress, peers, channels uintptr, in, out uint32) uintptr
	connect       func(host uintptr, address *enetAddress, channels uintptr, data uint32) uintptr
	service       func(host uintptr, event *enetEvent, timeoutMs uint32) int32
	flush         func(host uintptr)
	destroy       func(host uintptr)
	newPacket     func(data *byte, length uintptr, flags uint32) uintptr
	destroyPacket func(*enetPacket)
	send          func(peer uintptr, channel uint8, packet uintptr) int32
}

func loadENet(b *testing.B) *enet {
	library, err := purego.Dlopen("libenet.so.7", purego.RTLD_NOW)
	if err != nil {
		b.Skipf("ENet is not installed (Debian has it as libenet7): %v", err)
	}
	e := new(enet)
	for name, function := range map[string]any{
		"enet_host_create": &e.create, "enet_host_connect": &e.connect, "enet_host_service": &e.service, "enet_host_flush": &e.flush,
		"enet_host_destroy": &e.destroy, "enet_packet_create": &e.newPacket, "enet_packet_destroy": &e.destroyPacket, "enet_peer_send": &e.send,
	} {
		purego.RegisterLibFunc(function, library, name)
	}
	return e
}

// enetEnd is one end of a connection. It looks for packets every millisecond.
type enetEnd struct {
	*enet
	connected chan struct{}

	mu         sync.Mutex
	host, peer uintptr
	heard      func(step int)
}

// enetTracks connects two machines, and returns the tracks of an unreliable packet each way.
func enetTracks(b *testing.B, server, client *lab.Machine) (there, back *track) {
	e, address := loadENet(b), &enetAddress{netip.MustParseAddr(server.IP).As4(), 4001}
	there, back = new(track), new(track)
	ends := []*enetEnd{{enet: e, connected: make(chan struct{}), heard: back.heard}, {enet: e, connected: make(chan struct{}), heard: there.heard}}
	server.Do(func() { ends[0].host = e.create(address, 1, 1, 0, 0) })
	client.Do(func() { ends[1].host = e.create(nil, 1, 1, 0, 0) })
	e.connect(ends[1].host, address, 1, 0)
	var serving sync.WaitGroup
	b.Cleanup(serving.Wait)
	for _, end := range ends {
		serving.Go(func() {
			defer e.destroy(end.host)
			for b.Context().Err() == nil {
				end.serve()
				time.Sleep(time.Millisecond)
			}
		})
	}
	<-ends[0].connected
	<-ends[1].connected
	there.send, back.send = ends[0].write, ends[1].write
	return there, back
}

func (end *enetEnd) serve() {
	end.mu.Lock()
	defer end.mu.Unlock()
	for event := new(enetEvent); end.service(end.host, event, 0) > 0; {
		switch event.kind {
		case enetConnect:
			end.peer = event.peer
			close(end.connected)
		case enetReceive:
			end.heard(int(binary.BigEndian.Uint32(unsafe.Slice(event.packet.data, event.packet.length))))
			end.destroyPacket(event.packet)
		}
	}
}

// write sends the 12 bytes of a vector.
func (end *enetEnd) write(step int) {
	end.mu.Lock()
	defer end.mu.Unlock()
	data := append(binary.BigEndian.AppendUint32(nil, uint32(step)), make([]byte, 8)...)
	end.send(end.peer, 0, end.newPacket(&data[0], uintptr(len(data)), 0))
	end.flush(end.host)
}
