package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
)

// Limits on one message, and on the wait for it.
const (
	MaxHello   = 8 << 10
	MaxRequest = 128 << 10
	MaxReply   = 2 << 20
	// MaxItems bounds its CBOR items. A byte can be an item that takes dozens in memory,
	// so a limit on size alone would not do. The largest realtime snapshot has half as many.
	MaxItems   = 1 << 20
	maxNesting = 12

	HelloTimeout = 5 * time.Second
	// RoundTimeout bounds one request and its reply, which can be over a MiB.
	RoundTimeout = 60 * time.Second
)

// Meter counts the bytes on a link's streams, and adds them to the room's.
type Meter struct {
	Sent, Received atomic.Int64
	Parent         *Meter
}

// CountSent adds some bytes. m may be nil.
func (m *Meter) CountSent(n int) {
	for ; m != nil; m = m.Parent {
		m.Sent.Add(int64(n))
	}
}

// CountReceived does likewise.
func (m *Meter) CountReceived(n int) {
	for ; m != nil; m = m.Parent {
		m.Received.Add(int64(n))
	}
}

// Stream sends and receives messages. It reads no further than a message's end, so it can be handed on.
type Stream struct {
	network.Stream
	Heard atomic.Uint64 // rises whenever bytes arrive
	Meter *Meter        // nil until it belongs to a link

	written, writes atomic.Int64
}

func (s *Stream) Read(b []byte) (int, error) {
	n, err := s.Stream.Read(b)
	if n > 0 {
		s.Heard.Add(1)
		s.Meter.CountReceived(n)
	}
	return n, err
}

func (s *Stream) Write(b []byte) (int, error) {
	n, err := s.Stream.Write(b)
	s.Meter.CountSent(n)
	s.written.Add(int64(n))
	s.writes.Add(1)
	return n, err
}

// TakeWritten returns what has been written since the last call. s may be nil.
func (s *Stream) TakeWritten() (bytes, writes int) {
	if s == nil {
		return 0, 0
	}
	return int(s.written.Swap(0)), int(s.writes.Swap(0))
}

// Send writes one message.
func (s *Stream) Send(message any) error {
	buf := bytes.NewBuffer(make([]byte, 4, 256))
	if err := cbor.MarshalToBuffer(message, buf); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(buf.Bytes(), uint32(buf.Len()-4))
	_, err := s.Write(buf.Bytes())
	return err
}

// Receive reads one message of at most limit bytes.
func (s *Stream) Receive(limit int, message any) error {
	data, err := ReadMessage(s, limit)
	if err != nil {
		return err
	}
	return Decode(data, message)
}

// Within gives the stream d from now for whatever comes next. That fails only on a dead stream.
func (s *Stream) Within(d time.Duration) { _ = s.SetDeadline(time.Now().Add(d)) }

// NoDeadline undoes Within.
func (s *Stream) NoDeadline() { _ = s.SetDeadline(time.Time{}) }

// Abort ends the stream in both directions at once.
func (s *Stream) Abort() { _ = s.Reset() }

// EndWith aborts the stream when ctx ends, unless stop is called first.
func (s *Stream) EndWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, s.Abort)
}

// ReadMessage reads no further than a message's end.
func ReadMessage(r io.Reader, limit int) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > int64(limit) {
		return nil, roles.TooLarge.Errorf("the peer sent a message of %d bytes, over the limit of %d", size, limit)
	}
	// Memory follows what arrives, not what is promised.
	buf := bytes.NewBuffer(make([]byte, 0, min(size, 2*reconcile.ReplySize)+bytes.MinRead))
	_, err := io.CopyN(buf, r, size)
	return buf.Bytes(), err
}

var decoder, _ = cbor.DecOptions{
	MaxNestedLevels: maxNesting,
	MaxMapPairs:     4096,
	IndefLength:     cbor.IndefLengthForbidden,
	TagsMd:          cbor.TagsForbidden,
}.DecMode()

// Decode reads a message from a peer.
func Decode(data []byte, message any) error {
	if len(data) > MaxItems && countItems(data) > MaxItems {
		return roles.TooLarge.Errorf("the peer sent a message of more than %d items", MaxItems)
	}
	return decoder.Unmarshal(data, message)
}

// countItems counts the heads in CBOR of definite lengths. What it makes of anything else does not matter.
func countItems(data []byte) (n int) {
	for h := cborhead.Read(data); h.Size > 0; h = cborhead.Read(data) {
		n++
		data = data[h.Size:]
		if h.Major() == cborhead.Bytes || h.Major() == cborhead.Text {
			data = data[min(h.Arg, uint64(len(data))):]
		}
	}
	return n
}
