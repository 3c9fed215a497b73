package replicate

import (
	"slices"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
)

// This file has the rules about the addresses in invites, and does no I/O.

// Span is from how far away some addresses can be called.
type Span uint8

// The spans, the narrowest first.
const (
	ThisMachine Span = iota
	ThisNetwork
	ByPunching // from the internet, by a node that has the internet on
	Anywhere
)

// SpanOf returns the widest span among a member's addresses. The circuits of one that is not online have ended.
func SpanOf(c roles.Contact, online bool) (widest Span) {
	for _, addr := range parseAddrs(c.Addrs) {
		if online || !reach.IsCircuit(addr) {
			widest = max(widest, spanOf(addr))
		}
	}
	return widest
}

func spanOf(addr ma.Multiaddr) Span {
	if _, at, relayed := reach.RelayOf(addr); relayed {
		addr = at
	}
	switch _, punched := reach.PunchCircuit(addr); {
	case manet.IsIPLoopback(addr):
		return ThisMachine
	case punched && manet.IsPublicAddr(addr):
		return ByPunching
	case reach.IsPublic(addr):
		return Anywhere
	}
	return ThisNetwork
}

func parseAddrs(raw [][]byte) (addrs []ma.Multiaddr) {
	for _, b := range raw {
		if addr, err := ma.NewMultiaddrBytes(b); err == nil && len(addr) > 0 {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Brief returns the most useful of a member's addresses, for an invite that names it
// beside its maker: a few direct ones and, unless one is public, the circuit with the widest span.
func Brief(raw [][]byte) (brief [][]byte) {
	addrs := parseAddrs(raw)
	few := reach.Varied(addrs)
	if circuits := ma.FilterAddrs(addrs, reach.IsCircuit); len(circuits) > 0 && !slices.ContainsFunc(few, reach.IsPublic) {
		few = append(few, slices.MaxFunc(circuits, func(a, b ma.Multiaddr) int { return int(spanOf(a)) - int(spanOf(b)) }))
	}
	for _, addr := range few {
		brief = append(brief, addr.Bytes())
	}
	return brief
}
