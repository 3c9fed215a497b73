package sidecar

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node"
)

const (
	// maxHTTPRequests bounds the HTTP requests that are being answered.
	maxHTTPRequests = 512
	// A PUT's body is held in memory. Only maxLargeBodies at a time may be over largeBody, or of unstated length.
	largeBody      = 1 << 20
	maxLargeBodies = 4
	// A response that is held in memory goes out in pieces, each of which the client must take in time.
	responsePiece = 256 << 10
)

// httpLimiter bounds the memory that HTTP requests hold, and how long one that stalls holds it.
type httpLimiter struct {
	stallTimeout time.Duration
	timesBlobs   bool // otherwise a blob may go at any pace
	inFlight     atomic.Int32
	large        chan struct{} // a semaphore
}

func (l *httpLimiter) serve(w http.ResponseWriter, r *http.Request, handler func(http.ResponseWriter, *http.Request) error) error {
	defer l.inFlight.Add(-1)
	if l.inFlight.Add(1) > maxHTTPRequests {
		return node.ErrNotReady.Errorf("the node is answering its limit of %d HTTP requests; make fewer at once", maxHTTPRequests)
	}
	if isForBlob(r) && !l.timesBlobs {
		return handler(w, r)
	}
	if !isForBlob(r) && (r.ContentLength < 0 || r.ContentLength > largeBody) {
		select {
		case l.large <- struct{}{}:
			defer func() { <-l.large }()
		case <-time.After(2 * l.stallTimeout): // which outlasts any that has stalled
			return node.ErrNotReady.Errorf("the node is taking its limit of %d large bodies; send this one again", maxLargeBodies)
		case <-r.Context().Done():
			return errBodyCut
		}
	}
	watched := &stallTimer{w, r.Body, http.NewResponseController(w), l.stallTimeout}
	r = r.WithContext(r.Context()) // a copy
	r.Body = io.NopCloser(watched)
	return handler(watched, r)
}

// isForBlob reports whether a request's body, or its answer's, streams to or from a blob's file.
func isForBlob(r *http.Request) bool {
	return strings.HasSuffix(r.URL.EscapedPath(), "/blobs") || r.PathValue("cid") != ""
}

// stallTimer fails a read or a write that makes no progress. Setting a deadline
// fails only on a closed socket, which the read or the write then reports.
type stallTimer struct {
	http.ResponseWriter
	body    io.Reader
	control *http.ResponseController
	timeout time.Duration
}

func (s *stallTimer) Read(b []byte) (int, error) {
	_ = s.control.SetReadDeadline(time.Now().Add(s.timeout))
	n, err := s.body.Read(b)
	if !errors.Is(err, os.ErrDeadlineExceeded) { // or the server would wait for the rest before it answered
		_ = s.control.SetReadDeadline(time.Time{})
	}
	return n, err
}

func (s *stallTimer) Write(b []byte) (written int, err error) {
	for piece := range slices.Chunk(b, responsePiece) {
		_ = s.control.SetWriteDeadline(time.Now().Add(s.timeout))
		n, err := s.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
