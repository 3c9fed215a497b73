package replicate

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/worldnode/worldnode/state/blob"
)

// Blobs travel in pieces, on one stream for each direction of a link. Requests
// are pipelined, and answered in order: a pieceHead, then the bytes.

const (
	pieceTimeout = 15 * time.Second
	maxPieces    = 1024 // asked for and not yet here, on one link
	// maxLending bounds one member's blob streams: its own, and one whose end has yet to arrive.
	maxLending = 2
	notHeld    = -1
)

type pieceRequest struct {
	ID     blob.ID `cbor:"1,keyasint"`
	Offset int64   `cbor:"2,keyasint,omitempty"`
	Length int     `cbor:"3,keyasint,omitempty"` // 0 asks only for the size
}

type pieceHead struct {
	Size   int64 `cbor:"1,keyasint"` // of the whole blob, or notHeld
	Length int   `cbor:"2,keyasint,omitempty"`
}

var pieceBuffers = sync.Pool{New: func() any { return new([maxPiece]byte) }}

// serveBlobs answers requests for pieces until the stream ends.
func (l *link) serveBlobs(p *pipe) {
	defer l.lending.Add(-1)
	if l.lending.Add(1) > maxLending {
		return
	}
	_ = p.SetDeadline(time.Time{})
	for {
		var req pieceRequest
		if l.receive(p, serveLane, maxHello, &req) != nil || !l.mesh.welcome(l.peer) || l.servePiece(p, req) != nil {
			return
		}
	}
}

func (l *link) servePiece(p *pipe, req pieceRequest) error {
	l.charge(serveLane, requestCost+time.Duration(min(max(req.Length, 0), maxPiece))*pieceByteCost)
	f, size, err := l.mesh.h.Blobs.Open(req.ID)
	if err != nil {
		return p.send(pieceHead{Size: notHeld})
	}
	defer f.Close()
	if req.Offset < 0 || req.Offset >= size || req.Length <= 0 {
		return p.send(pieceHead{Size: size})
	}
	buffer := pieceBuffers.Get().(*[maxPiece]byte)
	defer pieceBuffers.Put(buffer)
	data := buffer[:min(int64(req.Length), maxPiece, size-req.Offset)]
	if _, err := f.ReadAt(data, req.Offset); err != nil {
		return p.send(pieceHead{Size: notHeld})
	}
	if err := p.send(pieceHead{Size: size, Length: len(data)}); err != nil {
		return err
	}
	_, err = p.Write(data)
	return err
}

// courier asks one member for pieces.
type courier struct {
	asking sync.Mutex // keeps requests in the order of line.pieces
	line   *line
}

// line is one stream of a courier's.
type line struct {
	pipe   *pipe
	ctx    context.Context // ends when the stream has
	cancel context.CancelFunc
	pieces chan *piece

	mu     sync.Mutex
	window window
}

type piece struct {
	pieceRequest
	line  *line
	asked time.Time
	done  chan struct{}

	size   int64 // these are set once done is closed
	data   []byte
	buffer *[maxPiece]byte
}

var errLineDown = errors.New("the member stopped sending")

// askPiece asks for the next piece, of at most limit bytes. If the window is
// full it returns nil, unless the caller has nothing else on its way.
func (l *link) askPiece(id blob.ID, offset, limit int64, idle bool) (*piece, error) {
	c := &l.courier
	c.asking.Lock()
	defer c.asking.Unlock()
	if c.line == nil || c.line.ctx.Err() != nil {
		p, err := l.open(forBlobs)
		if err != nil {
			return nil, err
		}
		n := &line{pipe: p, pieces: make(chan *piece, maxPieces)}
		n.ctx, n.cancel = context.WithCancel(l.tasks.ctx)
		context.AfterFunc(n.ctx, p.abort)
		c.line = n
		l.tasks.start(func() { n.receive(l) })
	}
	n := c.line
	n.mu.Lock()
	length, open := int(min(int64(n.window.pieceSize()), limit)), idle || n.window.open()
	if open {
		n.window.inFlight += length
	}
	n.mu.Unlock()
	if !open {
		return nil, nil
	}
	p := &piece{pieceRequest: pieceRequest{id, offset, length}, line: n, asked: time.Now(), done: make(chan struct{})}
	select {
	case n.pieces <- p:
	case <-n.ctx.Done():
		return nil, errLineDown
	}
	_ = n.pipe.SetWriteDeadline(time.Now().Add(pieceTimeout))
	if n.pipe.send(p.pieceRequest) != nil {
		n.cancel()
	}
	return p, nil
}

func (n *line) receive(l *link) {
	defer n.cancel()
	for {
		var p *piece
		select {
		case <-n.ctx.Done():
			return
		case p = <-n.pieces:
		}
		var head pieceHead
		_ = n.pipe.SetReadDeadline(time.Now().Add(pieceTimeout))
		if n.pipe.receive(maxHello, &head) != nil || head.Size > blob.MaxSize ||
			int64(head.Length) != max(min(int64(p.Length), head.Size-p.Offset), 0) {
			return
		}
		if p.size = head.Size; head.Length > 0 {
			p.buffer = pieceBuffers.Get().(*[maxPiece]byte)
			p.data = p.buffer[:head.Length]
			if _, err := io.ReadFull(n.pipe, p.data); err != nil {
				return
			}
		}
		l.pipe.heard.Add(1)
		n.mu.Lock()
		n.window.arrived(p.Length, head.Length, time.Since(p.asked))
		n.mu.Unlock()
		close(p.done)
	}
}

func (p *piece) wait(ctx context.Context) error {
	select {
	case <-p.done:
		return nil
	case <-p.line.ctx.Done():
		return errLineDown
	case <-ctx.Done():
		return ctx.Err()
	}
}

// release lets go of a piece that is done.
func (p *piece) release() {
	if p.buffer != nil {
		pieceBuffers.Put(p.buffer)
	}
}
