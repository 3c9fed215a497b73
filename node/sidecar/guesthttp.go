package sidecar

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

// guestBodyTimeout bounds the whole of a body that is held in memory, since only a few large ones are at a time.
const guestBodyTimeout = time.Minute

// serveGuestResource answers a request for a blob or a chunk, within the limits of its address and of its guest.
func (s *GuestServer) serveGuestResource(w http.ResponseWriter, r *http.Request, address payers) {
	for _, a := range address {
		end, err := s.accounts.beginRequest(a, addressShares, "your address")
		if err != nil {
			turnAway(w, err)
			return
		}
		defer end()
	}
	guest, err := s.node.Guest(bearerOf(r))
	if err != nil {
		turnAway(w, err)
		return
	}
	ps := s.accounts.ofGuest(guest.ID(), address)
	end, err := s.accounts.beginRequest(ps[0], 1, "this guest")
	if err != nil {
		turnAway(w, err)
		return
	}
	defer end()

	var turns []chan struct{}
	if methodOf(r) != http.MethodGet {
		turns = append(turns, ps[0].writing)
	}
	for _, a := range ps {
		turns = append(turns, a.served)
	}
	for _, turn := range turns {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-r.Context().Done():
			return
		}
	}
	// Before its turn and after it the socket is anyone's, so that those which wait or idle stay bounded.
	s.unauthenticated.remove(socketOf(r))
	defer s.unauthenticated.add(socketOf(r))

	paced := &pacer{ResponseWriter: w, body: r.Body, ctx: r.Context(), payers: ps}
	r = r.WithContext(r.Context()) // a copy
	r.Body = io.NopCloser(paced)
	s.serveResource(paced, r, func(r *http.Request, route string) (roomAccess, error) {
		if err := checkGuestRequest(r, route); err != nil {
			return roomAccess{}, err
		}
		if !isForBlob(r) {
			paced.deadline = time.Now().Add(guestBodyTimeout)
		}
		room, err := roomOfGuest(guest, r.PathValue("room"))
		return roomAccess{room, guest}, err
	})
}

func checkGuestRequest(r *http.Request, route string) error {
	switch {
	case !guestRoutes[[2]string{methodOf(r), route}]:
		return node.ErrForbidden.Errorf("%s %s is not for guests; it needs a node of your own", r.Method, route)
	case isForBlob(r) && r.ContentLength > node.MaxGuestBlobSize:
		return node.ErrTooLarge.Errorf("the blob has %d bytes and the limit for a guest is %d MiB; split it", r.ContentLength, node.MaxGuestBlobSize>>20)
	case !isForBlob(r) && (r.ContentLength > maxGuestBody || r.ContentLength < 0):
		return node.ErrTooLarge.Errorf("a guest's request must state its Content-Length, and that may be up to %d MiB", maxGuestBody>>20)
	}
	return nil
}

// turnAway refuses a request without waiting for its body.
func turnAway(w http.ResponseWriter, err error) {
	status := statusOf[node.ReasonOf(err)]
	switch {
	case errors.Is(err, node.ErrUnauthorized):
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeHTTPError(w, status, err)
}

// pacer holds the bodies of a request and of its answer to a guest's rate.
type pacer struct {
	http.ResponseWriter
	body     io.Reader
	ctx      context.Context
	payers   payers
	deadline time.Time // for all of the request's, unless it is zero
}

func httpBytesOf(a *account) *rate.Limiter { return a.httpBytes }

func (p *pacer) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p *pacer) Read(b []byte) (int, error) {
	if !p.deadline.IsZero() && time.Now().After(p.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	n, err := p.body.Read(b)
	_ = pause.For(p.ctx, p.payers.charge(httpBytesOf, n))
	return n, err
}

func (p *pacer) Write(b []byte) (int, error) {
	n, err := p.ResponseWriter.Write(b)
	_ = pause.For(p.ctx, p.payers.charge(httpBytesOf, n))
	return n, err
}
