package sidecar

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/worldnode/worldnode/node"
)

// What one guest may have at once.
const (
	maxGuestConns      = 4
	maxGuestFrame      = 2 << 20
	guestRequestBudget = 512 << 10
	guestReplyBudget   = 512 << 10
	maxGuestDeferred   = 256
	maxGuestUnanswered = 1024

	// Of a guest's HTTP requests, maxGuestServed are answered at a time, and one of those may be a write. The others wait.
	maxGuestRequests = 64
	maxGuestServed   = 4
	maxGuestBody     = 8 << 20 // other than a blob
)

// What one guest may do each second. Each is a token bucket that holds burstSeconds of it.
const (
	guestRequestRate = 2000    // on its WebSockets, as a meter counts them
	guestEventRate   = 8 << 20 // bytes, of the large messages that it is sent on them
	guestHTTPRate    = 250     // requests
	guestHTTPBytes   = 8 << 20 // of their bodies, both ways
	burstSeconds     = 2

	guestHelloRate  = 1
	guestHelloBurst = 16
)

// What all who are at one address may have and do. A class or a party shares one.
const (
	addressShares   = 4 // times a guest's rates, and its HTTP requests at once
	maxAddressConns = 64

	addressHelloRate      = 4
	addressHelloBurst     = 128
	addressAdmissionEvery = time.Minute
	addressAdmissionBurst = 32
)

// What all addresses together may.
const (
	maxGuestsUnauthenticated = 1024
	hostAdmissionRate        = 5
	hostAdmissionBurst       = 512
	// maxAccounts is how many guests, and how many addresses, have their rates remembered. An account outlasts its connections.
	maxAccounts = 16384
)

var guestLimits = connLimits{maxGuestFrame, guestRequestBudget, guestReplyBudget, maxGuestDeferred, maxGuestUnanswered}

// account is what one guest, or one address, has used. Its buckets are safe for concurrent use.
type account struct {
	hellos, admissions, requests, events, httpRequests, httpBytes *rate.Limiter
	served, writing                                               chan struct{} // semaphores, for HTTP requests

	// These are under the lock of its accounts.
	conns    []*seat // oldest first
	inFlight int     // HTTP requests
}

func newAccount(shares int) *account {
	bucket := func(perSecond int) *rate.Limiter {
		return rate.NewLimiter(rate.Limit(shares*perSecond), shares*perSecond*burstSeconds)
	}
	return &account{
		requests: bucket(guestRequestRate), events: bucket(guestEventRate), httpRequests: bucket(guestHTTPRate), httpBytes: bucket(guestHTTPBytes),
		served: make(chan struct{}, shares*maxGuestServed),
	}
}

// payers is the accounts that pay for one client: a guest's, and then its address's unless that is loopback.
type payers []*account

// charge takes tokens from one bucket of each account, going into debt if need be, and returns how long it takes to pay that off.
func (ps payers) charge(bucket func(*account) *rate.Limiter, tokens int) (debt time.Duration) {
	now := time.Now()
	for _, a := range ps {
		b := bucket(a)
		for left := tokens; left > 0; left -= b.Burst() {
			debt = max(debt, b.ReserveN(now, min(left, b.Burst())).DelayFrom(now))
		}
	}
	return debt
}

// accounts holds guests and their addresses to their limits. It is safe for concurrent use.
type accounts struct {
	admissions *rate.Limiter

	mu        sync.Mutex
	guests    *lru.LRU[string, *account]
	addresses *lru.LRU[netip.Prefix, *account]
}

func newAccounts() *accounts {
	as := &accounts{admissions: rate.NewLimiter(hostAdmissionRate, hostAdmissionBurst)}
	as.guests, _ = lru.NewLRU[string, *account](maxAccounts, nil) // it fails only for a size below 1
	as.addresses, _ = lru.NewLRU[netip.Prefix, *account](maxAccounts, nil)
	return as
}

// ofAddress returns no account for loopback: whoever is there is on the host's own machine.
func (as *accounts) ofAddress(remote string) payers {
	from := networkOf(remote)
	if from.Addr().IsLoopback() {
		return nil
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	a, known := as.addresses.Get(from)
	if !known {
		a = newAccount(addressShares)
		a.hellos, a.admissions = rate.NewLimiter(addressHelloRate, addressHelloBurst), rate.NewLimiter(rate.Every(addressAdmissionEvery), addressAdmissionBurst)
		as.addresses.Add(from, a)
	}
	return payers{a}
}

// ofGuest puts a guest's account ahead of its address's.
func (as *accounts) ofGuest(member string, address payers) payers {
	as.mu.Lock()
	defer as.mu.Unlock()
	a, known := as.guests.Get(member)
	if !known {
		a = newAccount(1)
		a.hellos, a.writing = rate.NewLimiter(guestHelloRate, guestHelloBurst), make(chan struct{}, 1)
		as.guests.Add(member, a)
	}
	return append(payers{a}, address...)
}

// greet counts a hello against an address, before anything is done for it.
func (as *accounts) greet(address payers) error {
	for _, a := range address {
		if !a.hellos.Allow() {
			return node.ErrRateLimited.Errorf("too many hellos have come from your address; wait a few seconds, and try again")
		}
	}
	return nil
}

// admit runs an admission, if the address and the host have one left. One that is refused is not counted.
func (as *accounts) admit(address payers, admit func() error) error {
	if err := as.checkAddress(address); err != nil { // or the invite would be used, and its credential never given
		return err
	}
	now, buckets := time.Now(), []*rate.Limiter{as.admissions}
	for _, a := range address {
		buckets = append(buckets, a.admissions)
	}
	var err error
	for i, b := range buckets {
		taken := b.ReserveN(now, 1)
		defer func() {
			if err != nil {
				taken.CancelAt(now)
			}
		}()
		if wait := taken.DelayFrom(now); wait > 0 {
			err = node.ErrRateLimited.Errorf("too many new guests have come %s; try again in %v", [...]string{"to this host", "from your address"}[i], (wait + time.Second).Truncate(time.Second))
			return err
		}
	}
	err = admit()
	return err
}

var errAddressFull = node.ErrTooMany.Errorf("your address has its limit of %d connections to this host; close one, and try again", maxAddressConns)

func (as *accounts) checkAddress(address payers) error {
	as.mu.Lock()
	defer as.mu.Unlock()
	if len(address) > 0 && len(address[0].conns) >= maxAddressConns {
		return errAddressFull
	}
	return nil
}

// seat is one connection's place in its accounts.
type seat struct {
	payers
	displaced context.Context // ends if a later connection of the same guest has taken it
	displace  context.CancelFunc
}

// sit counts a guest's new connection. If the guest has its limit, the oldest gives way, since that is likely one that has died unnoticed.
func (as *accounts) sit(ps payers) (*seat, error) {
	own := ps[0]
	if !own.hellos.Allow() {
		return nil, node.ErrRateLimited.Errorf("this guest has connected too often; wait a few seconds, and try again")
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	if len(ps) > 1 && len(ps[1].conns) >= maxAddressConns {
		return nil, errAddressFull
	}
	if len(own.conns) >= maxGuestConns {
		own.conns[0].displace()
		own.conns[0].leaveLocked()
	}
	s := &seat{payers: ps}
	s.displaced, s.displace = context.WithCancel(context.Background())
	for _, a := range ps {
		a.conns = append(a.conns, s)
	}
	return s, nil
}

func (as *accounts) leave(s *seat) {
	as.mu.Lock()
	defer as.mu.Unlock()
	s.leaveLocked()
}

func (s *seat) leaveLocked() {
	for _, a := range s.payers {
		a.conns = slices.DeleteFunc(a.conns, func(other *seat) bool { return other == s })
	}
}

// beginRequest counts an HTTP request against one account, which has some shares, until end is called.
func (as *accounts) beginRequest(a *account, shares int, whose string) (end func(), err error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	switch {
	case a.inFlight >= shares*maxGuestRequests:
		return nil, node.ErrTooMany.Errorf("%s has its limit of %d HTTP requests under way; make fewer at once", whose, shares*maxGuestRequests)
	case !a.httpRequests.Allow():
		return nil, node.ErrRateLimited.Errorf("%s may make %d HTTP requests a second; wait a moment, and try again", whose, shares*guestHTTPRate)
	}
	a.inFlight++
	return func() {
		as.mu.Lock()
		defer as.mu.Unlock()
		a.inFlight--
	}, nil
}
