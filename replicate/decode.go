package replicate

import (
	"bytes"
	"encoding/binary"
	"io"
	"time"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cborhead"
)

// maxItems bounds the CBOR items in one message. A byte can be an item that takes
// dozens in memory, so a limit on size alone would not do. The largest whole frame has half as many.
const maxItems = 1 << 20

// readMessage reads no further than a message's end.
func readMessage(r io.Reader, limit int) ([]byte, error) {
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

// decode reads a message from a peer.
func decode(data []byte, message any) error {
	if len(data) > maxItems && countItems(data) > maxItems {
		return roles.TooLarge.Errorf("the peer sent a message of more than %d items", maxItems)
	}
	return wireDecoder.Unmarshal(data, message)
}

func decodeRumour(data []byte) (rumour, error) {
	if rest, onlyFrame := bytes.CutPrefix(data, []byte("\xa1\x01")); onlyFrame {
		if f, ok := state.ReadFrame(rest); ok {
			return rumour{Frame: &f}, nil
		}
	}
	var r rumour
	err := decode(data, &r)
	return r, err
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

// decode is charged to the peer.
func (l *link) decode(lane TrafficClass, data []byte, message any) error {
	defer l.mesh.Charge(l.peer, lane, time.Now())
	return decode(data, message)
}

// receive takes the peer's next message on one of the link's streams, once the peer is within its share.
func (l *link) receive(p *pipe, lane TrafficClass, limit int, message any) error {
	l.pace(lane)
	data, err := readMessage(p, limit)
	if err != nil {
		return err
	}
	return l.decode(lane, data, message)
}

// receiveNote is receive for the link's own stream.
func (l *link) receiveNote() (n note, err error) {
	if err := l.receive(l.pipe, SessionClass, maxLinkNote, &n); err != nil || n.Beat == nil {
		return n, err
	}
	return n, n.Beat.Check()
}
