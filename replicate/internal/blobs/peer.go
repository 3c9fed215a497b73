package blobs

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/state/blob"
)

const (
	pieceTimeout = 15 * time.Second
	maxPieces    = 1024 // asked for and not yet here, on one link
	// maxServing bounds one member's blob streams: its own, and one whose end has yet to arrive.
	maxServing = 2
	notHeld    = -1
	// pieceByteCost is what a member is charged for each byte that it asks for.
	pieceByteCost = time.Nanosecond
)

// PieceRequest asks for part of a blob.
type PieceRequest struct {
	ID     blob.ID `cbor:"1,keyasint"`
	Offset int64   `cbor:"2,keyasint,omitempty"`
	Length int     `cbor:"3,keyasint,omitempty"` // 0 asks only for the size
}

// PieceHead comes before the bytes of a piece.
type PieceHead struct {
	Size   int64 `cbor:"1,keyasint"` // of the whole blob, or notHeld
	Length int   `cbor:"2,keyasint,omitempty"`
}

var pieceBuffers = sync.Pool{New: func() any { return new([maxPiece]byte) }}

// Peer is the exchange of blobs on one link.
type Peer struct {
	link    *link.Link
	store   *blob.Store
	serving atomic.Int32 // its streams that are being answered

	asking   sync.Mutex // keeps requests in the order of pipeline.pieces
	pipeline *pipeline
}

// Serve answers requests for pieces until the stream ends.
func (p *Peer) Serve(s *wire.Stream) {
	defer p.serving.Add(-1)
	if p.serving.Add(1) > maxServing {
		return
	}
	s.NoDeadline()
	for {
		var req PieceRequest
		if p.link.Receive(s, link.Serving, wire.MaxHello, &req) != nil || !p.link.Room.Welcome(p.link.Peer) || p.servePiece(s, req) != nil {
			return
		}
	}
}

func (p *Peer) servePiece(s *wire.Stream, req PieceRequest) error {
	p.link.Charge(link.Serving, link.RequestCost+time.Duration(min(max(req.Length, 0), maxPiece))*pieceByteCost)
	f, size, err := p.store.Open(req.ID)
	if err != nil {
		return s.Send(PieceHead{Size: notHeld})
	}
	defer f.Close()
	if req.Offset < 0 || req.Offset >= size || req.Length <= 0 {
		return s.Send(PieceHead{Size: size})
	}
	buffer := pieceBuffers.Get().(*[maxPiece]byte)
	defer pieceBuffers.Put(buffer)
	data := buffer[:min(int64(req.Length), maxPiece, size-req.Offset)]
	if _, err := f.ReadAt(data, req.Offset); err != nil {
		return s.Send(PieceHead{Size: notHeld})
	}
	if err := s.Send(PieceHead{Size: size, Length: len(data)}); err != nil {
		return err
	}
	_, err = s.Write(data)
	return err
}

// pipeline is the stream on which this node asks one member for pieces.
type pipeline struct {
	stream *wire.Stream
	ctx    context.Context // ends when the stream has
	cancel context.CancelFunc
	pieces chan *piece

	mu     sync.Mutex
	window window
}

type piece struct {
	PieceRequest
	pipeline *pipeline
	asked    time.Time
	done     chan struct{}

	size   int64 // these are set once done is closed
	data   []byte
	buffer *[maxPiece]byte
}

var errStopped = errors.New("the member stopped sending")

// askPiece asks for the next piece, of at most limit bytes. If the window is
// full it returns nil, unless the caller has nothing else on its way.
func (p *Peer) askPiece(id blob.ID, offset, limit int64, idle bool) (*piece, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	if p.pipeline == nil || p.pipeline.ctx.Err() != nil {
		s, err := p.link.Open(wire.ForBlobs)
		if err != nil {
			return nil, err
		}
		pl := &pipeline{stream: s, pieces: make(chan *piece, maxPieces)}
		pl.ctx, pl.cancel = context.WithCancel(p.link.Tasks.Ctx)
		s.EndWith(pl.ctx)
		p.pipeline = pl
		p.link.Tasks.Start(func() { pl.receive(p.link) })
	}
	pl := p.pipeline
	pl.mu.Lock()
	length, open := int(min(int64(pl.window.pieceSize()), limit)), idle || pl.window.open()
	if open {
		pl.window.inFlight += length
	}
	pl.mu.Unlock()
	if !open {
		return nil, nil
	}
	asked := &piece{PieceRequest: PieceRequest{id, offset, length}, pipeline: pl, asked: time.Now(), done: make(chan struct{})}
	select {
	case pl.pieces <- asked:
	case <-pl.ctx.Done():
		return nil, errStopped
	}
	_ = pl.stream.SetWriteDeadline(time.Now().Add(pieceTimeout))
	if pl.stream.Send(asked.PieceRequest) != nil {
		pl.cancel()
	}
	return asked, nil
}

func (pl *pipeline) receive(l *link.Link) {
	defer pl.cancel()
	for {
		var p *piece
		select {
		case <-pl.ctx.Done():
			return
		case p = <-pl.pieces:
		}
		var head PieceHead
		_ = pl.stream.SetReadDeadline(time.Now().Add(pieceTimeout))
		if pl.stream.Receive(wire.MaxHello, &head) != nil || head.Size > blob.MaxSize ||
			int64(head.Length) != max(min(int64(p.Length), head.Size-p.Offset), 0) {
			return
		}
		p.size = head.Size
		if head.Length > 0 {
			p.buffer = pieceBuffers.Get().(*[maxPiece]byte)
			p.data = p.buffer[:head.Length]
			if _, err := io.ReadFull(pl.stream, p.data); err != nil {
				return
			}
		}
		l.Touch()
		pl.mu.Lock()
		pl.window.arrived(p.Length, head.Length, time.Since(p.asked))
		pl.mu.Unlock()
		close(p.done)
	}
}

func (p *piece) wait(ctx context.Context) error {
	select {
	case <-p.done:
		return nil
	case <-p.pipeline.ctx.Done():
		return errStopped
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
