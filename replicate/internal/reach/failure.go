package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/quic-go/quic-go"

	"github.com/worldnode/worldnode/roles"
)

// This file turns the errors of a dial into what a player can act on.

// cause is why one address did not lead to a peer. The lower it is, the more it tells.
type cause int

const (
	loopbackMode cause = iota
	loopbackOnly
	ownLimit
	theirLimit
	relayRefused
	noSuchName
	// The causes from here on are also what a peer that is simply offline gives.
	notAtRelay
	otherNode
	hungUp
	stalled
	refused
	silent
	silentOnLAN
	noRoute
	unknown
)

// Switch names the internet switch to a player.
const Switch = "--internet (node.set_internet, in a game)"

// wording has, for each cause, what happened at an address and the way out.
var wording = [...]struct{ finding, advice string }{
	loopbackMode: {"this node is in loopback mode, so it does not call %s", "start it without --loopback"},
	loopbackOnly: {"%s is a loopback address, which works only on the same computer", "if the node is on another, it must be started without --loopback"},
	ownLimit:     {"this computer is at its limit of open connections, so it could not call %s", "close other programs, or raise its limit of open files"},
	theirLimit:   {"%s is at its limit of connections", "try again in a minute"},
	relayRefused: {"%s refused to pass the call on", "it serves only the room's members, and the holders of good invites"},
	noSuchName:   {"the name in %s does not resolve", "check this computer's connection, and that the name is registered and spelt right"},
	notAtRelay:   {"the member is not connected to %s", "check that its node is running, and run `worldnode doctor` there"},
	otherNode:    {"another node answers at %s", "the one that was there has moved or has a new data folder, so ask for a new invite or pass"},
	hungUp:       {"%s took the call and hung up", "it is at its limit of connections, or another program has the port; try again in a minute"},
	stalled:      {"%s took the call and did not answer in time", "the node there is overloaded or asleep; try again"},
	refused:      {"%s refused the connection", "nothing is listening there, so check that the node is running, and on that port"},
	silent:       {"the call to %s timed out", "the computer is off, or a router or firewall drops the call; run `worldnode doctor` there"},
	silentOnLAN:  {"the call to %s timed out", "that address works only on its own network, and only if no firewall drops the call; from elsewhere, both of you need " + Switch + ", and `worldnode doctor` there says more"},
	noRoute:      {"there is no route to %s", "check that both computers are on, and connected to a network that joins them"},
	unknown:      {"the call to %s failed", "try again, with --log-level debug for the details"},
}

const (
	maxFindings = 3 // in one error
	// lookupTimeout is short, because the dial has just waited for the same name.
	lookupTimeout = time.Second
)

// obstacle is what stopped a call at one address.
type obstacle struct {
	cause  cause
	at     string // a host and a port
	relay  bool   // the address is a relay's
	nearby bool   // it is private, and so may be some other machine on the caller's own network
}

func obstacleAt(addr ma.Multiaddr, c cause) obstacle {
	o := obstacle{cause: c, at: net.JoinHostPort(addr[0].Value(), addr[1].Value()), relay: IsCircuit(addr)}
	if o.nearby = c != loopbackMode && c != loopbackOnly && manet.IsPrivateAddr(addr); o.nearby && c == silent && !manet.IsIPLoopback(addr) {
		o.cause = silentOnLAN
	}
	return o
}

// doubt is low for an obstacle that is likely to be the one that matters.
func (o obstacle) doubt() int {
	switch {
	case o.cause == unknown:
		return 2
	case o.nearby:
		return 1
	}
	return 0
}

// Failure says why a peer was not reached, in a player's words. It is never modified.
type Failure struct {
	obstacles []obstacle // the most telling first, and one for each address
	// impasse is set if the peer answered through a public relay, and no hole could be punched. That tells it all.
	impasse *Impasse
	// needsInternet is set if the peer takes calls through public relays, which this node keeps away from.
	needsInternet bool
}

func newFailure(obstacles []obstacle) *Failure {
	slices.SortStableFunc(obstacles, func(a, b obstacle) int {
		return cmp.Or(cmp.Compare(a.doubt(), b.doubt()), cmp.Compare(a.cause, b.cause))
	})
	f := &Failure{}
	for _, o := range obstacles {
		// A closed port refuses TCP and is silent on QUIC, and only the first is worth telling.
		if !slices.ContainsFunc(f.obstacles, func(told obstacle) bool {
			return told.at == o.at && told.relay == o.relay && (told.cause == loopbackOnly) == (o.cause == loopbackOnly)
		}) {
			f.obstacles = append(f.obstacles, o)
		}
	}
	return f
}

func (f *Failure) Error() string {
	switch {
	case f.impasse != nil:
		return f.impasse.Error()
	case f.needsInternet:
		return "the other player takes calls over the internet, and your node has that off; turn it on with " + Switch
	case f.Empty():
		return "it has given no address to call; it must listen, or use a relay"
	}
	var findings []string
	var told []cause
	for _, o := range f.obstacles {
		if len(told) == maxFindings || slices.Contains(told, o.cause) {
			continue
		}
		if o.relay {
			o.at = "the relay at " + o.at
		}
		findings, told = append(findings, fmt.Sprintf(wording[o.cause].finding, o.at)), append(told, o.cause)
	}
	return strings.Join(findings, ", and ") + "; " + wording[told[0]].advice
}

// Empty reports whether there was no address to try.
func (f *Failure) Empty() bool { return len(f.obstacles) == 0 && f.impasse == nil && !f.needsInternet }

// Answered reports whether the peer is online, though out of reach.
func (f *Failure) Answered() bool { return f.impasse != nil }

// AwaitsRouter reports, for each end, whether its router may yet forward a port, so that another try could work.
func (f *Failure) AwaitsRouter() (ours, theirs bool) {
	i := f.impasse
	if i == nil || i.Ours.IPv4 == NoIPv4 || i.Theirs.IPv4 == NoIPv4 {
		return false, false
	}
	return i.Ours.Asking, i.Theirs.Asking
}

// Offline reports whether the peer's being switched off would explain all of it.
func (f *Failure) Offline() bool {
	return f.impasse == nil && !slices.ContainsFunc(f.obstacles, func(o obstacle) bool { return o.cause < notAtRelay })
}

// And returns the two failures as one.
func (f *Failure) And(other *Failure) *Failure {
	both := newFailure(slices.Concat(f.obstacles, other.obstacles))
	both.impasse, both.needsInternet = cmp.Or(f.impasse, other.impasse), f.needsInternet || other.needsInternet
	return both
}

// OfRelay returns the failure as that of a call to a relay.
func (f *Failure) OfRelay() *Failure {
	obstacles := slices.Clone(f.obstacles)
	for i := range obstacles {
		obstacles[i].relay = true
	}
	return &Failure{obstacles: obstacles}
}

// Diagnose explains the error of a Dial to a peer that had given the addresses raw.
func (h *Host) Diagnose(ctx context.Context, raw [][]byte, err error) *Failure {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	obstacles, tried := obstaclesIn(err), h.Dialer.Dialable(raw)
	for _, addr := range tried {
		if isName(addr) && !resolves(ctx, addr[0].Value()) { // libp2p only logs that
			obstacles = append(obstacles, obstacleAt(addr, noSuchName))
		} else if _, detailed := errors.AsType[*swarm.DialError](err); !detailed {
			obstacles = append(obstacles, obstacleAt(addr, causeOf(err)))
		}
	}
	for _, b := range raw {
		if addr, err := ma.NewMultiaddrBytes(b); err == nil && (plan{}).mayDial(addr) && !h.plan.mayDial(addr) {
			obstacles = append(obstacles, obstacleAt(addr, loopbackMode))
		}
	}
	switch {
	case h.plan.Loopback || len(tried) == 0:
	case slices.ContainsFunc(tried, func(addr ma.Multiaddr) bool { return !manet.IsIPLoopback(addr) }):
		// Every node lists its loopback addresses, and on another computer they always fail.
		obstacles = slices.DeleteFunc(obstacles, func(o obstacle) bool {
			host, _, _ := net.SplitHostPort(o.at)
			return net.ParseIP(host).IsLoopback()
		})
	default:
		obstacles = append(obstacles, obstacleAt(tried[0], loopbackOnly))
	}
	if len(obstacles) == 0 && len(tried) > 0 {
		obstacles = append(obstacles, obstacleAt(tried[0], unknown))
	}
	f := newFailure(obstacles)
	f.needsInternet = !h.DHT.On() && !h.plan.Loopback && len(PunchCircuits(raw)) > 0
	return f
}

// Broken explains the error of a first request on a connection that was made.
func Broken(conn network.Conn, err error) *Failure {
	c := causeOf(err)
	if c == silent {
		c = stalled
	}
	return &Failure{obstacles: []obstacle{obstacleAt(conn.RemoteMultiaddr(), c)}}
}

func resolves(ctx context.Context, name string) bool {
	_, err := net.DefaultResolver.LookupHost(ctx, name)
	return err == nil
}

func obstaclesIn(err error) (obstacles []obstacle) {
	dial, detailed := errors.AsType[*swarm.DialError](err)
	if !detailed {
		return nil
	}
	for _, failed := range dial.DialErrors {
		// The error of a circuit holds that of the dial to its relay, if it got no further.
		if ofRelay := obstaclesIn(failed.Cause); len(ofRelay) > 0 {
			obstacles = append(obstacles, (&Failure{obstacles: ofRelay}).OfRelay().obstacles...)
		} else if (plan{}).mayDial(failed.Address) { // libp2p also lists whatever a peer has told it
			obstacles = append(obstacles, obstacleAt(failed.Address, causeOf(failed.Cause)))
		}
	}
	return obstacles
}

// Windows has numbers of its own for the errors of sockets.
const (
	windowsTooManyFiles    = syscall.Errno(10024)
	windowsNetUnreachable  = syscall.Errno(10051)
	windowsConnReset       = syscall.Errno(10054)
	windowsConnRefused     = syscall.Errno(10061)
	windowsHostUnreachable = syscall.Errno(10065)
)

func causeOf(err error) cause {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	says := func(status string) bool { return strings.Contains(err.Error(), status) } // a relay's status comes only as text
	_, mismatch := errors.AsType[sec.ErrPeerIDMismatch](err)
	overQUIC, _ := errors.AsType[*quic.TransportError](err)
	ofNetwork, _ := errors.AsType[net.Error](err)
	switch {
	case mismatch || is(swarm.ErrDialToSelf):
		return otherNode
	case is(syscall.EMFILE, syscall.ENFILE, windowsTooManyFiles, network.ErrResourceLimitExceeded):
		return ownLimit
	case says("RESOURCE_LIMIT_EXCEEDED") || overQUIC != nil && overQUIC.ErrorCode == quic.ConnectionRefused,
		is(&network.ConnError{Remote: true, ErrorCode: network.ConnResourceLimitExceeded}, &network.StreamError{Remote: true, ErrorCode: network.StreamResourceLimitExceeded}):
		return theirLimit
	case says("PERMISSION_DENIED"):
		return relayRefused
	case says("NO_RESERVATION") || says("CONNECTION_FAILED"):
		return notAtRelay
	case is(syscall.ECONNREFUSED, windowsConnRefused):
		return refused
	case is(syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.EADDRNOTAVAIL, windowsNetUnreachable, windowsHostUnreachable):
		return noRoute
	case is(context.DeadlineExceeded) || ofNetwork != nil && ofNetwork.Timeout():
		return silent
	case is(io.EOF, io.ErrUnexpectedEOF, network.ErrReset, syscall.ECONNRESET, syscall.EPIPE, windowsConnReset):
		return hungUp
	}
	return unknown
}

// Explain returns the error of a first request on conn: the peer's own refusal, or else a *Failure.
func Explain(conn network.Conn, err error) error {
	if err == nil || roles.ReasonOf(err) != "" {
		return err
	}
	return Broken(conn, err)
}
