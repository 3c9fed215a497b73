package reach

import (
	"slices"

	ma "github.com/multiformats/go-multiaddr"
)

// This file has the rules about what lies between a node and the internet, and does no I/O.

// Mapping is how a node's IPv4 packets appear from outside. The terms are those of RFC 4787.
type Mapping uint8

// The mappings. Peers exchange these numbers.
const (
	Unknown     Mapping = iota
	Open                // it has a public address, or a forwarded port
	Independent         // endpoint-independent: every peer sees one port, so a hole can be punched
	Dependent           // endpoint-dependent, or symmetric: each peer sees another port
	NoUDP               // only TCP gets out
	NoIPv4
)

// NAT is what a node knows of its way to the internet.
type NAT struct {
	IPv4 Mapping `cbor:"1,keyasint,omitempty"`
	IPv6 bool    `cbor:"2,keyasint,omitempty"` // it has a public address
	// Asking is set while its router has been asked to forward a port, and may yet.
	Asking bool `cbor:"3,keyasint,omitempty"`
}

// classify judges by a node's own addresses, and by where several peers have seen it, the latest first.
func classify(own, seen []ma.Multiaddr) NAT {
	nat := NAT{IPv6: slices.ContainsFunc(own, isPublicIPv6)}
	overIPv4 := slices.DeleteFunc(slices.Clone(seen), isIPv6)
	overUDP := slices.DeleteFunc(slices.Clone(overIPv4), IsTCP)
	switch {
	case slices.ContainsFunc(own, IsPublic):
		nat.IPv4 = Open
	case len(seen) == 0:
	case len(overIPv4) == 0:
		nat.IPv4 = NoIPv4
	case len(overUDP) == 0:
		nat.IPv4 = NoUDP
	default:
		nat.IPv4 = mappingOf(overUDP)
	}
	return nat
}

// mappingOf goes by the majority, since a stranger may lie. It leaves out sightings at an earlier IP address.
func mappingOf(seen []ma.Multiaddr) Mapping {
	votes, voters, most := map[string]int{}, 0, 0
	for _, addr := range seen {
		if addr[:1].Equal(seen[0][:1]) {
			port := addr[1].Value()
			votes[port]++
			voters, most = voters+1, max(most, votes[port])
		}
	}
	switch {
	case voters < 2:
		return Unknown
	case 2*most > voters:
		return Independent
	}
	return Dependent
}

// Obstacle returns what keeps holes from being punched to such a node over IPv4, as the end of
// a sentence about its network, or "" if nothing is known to.
func (n NAT) Obstacle() string {
	return map[Mapping]string{
		Dependent: "gives each call another port, as mobile networks do",
		NoUDP:     "lets no UDP out",
		NoIPv4:    "has only IPv6",
	}[n.IPv4]
}

// Impasse says why two nodes that both have a way to the internet did not get a connection.
type Impasse struct{ Ours, Theirs NAT }

// Foreseen reports whether a hole punch was unlikely to work. It still may, since
// neither node can tell whether its router lets in callers that it has not called.
func (i Impasse) Foreseen() bool {
	a, b := i.Ours, i.Theirs
	switch {
	case a.IPv6 && b.IPv6:
		return false
	case a.IPv4 == NoIPv4 || b.IPv4 == NoIPv4:
		return true
	case a.IPv4 == Open || b.IPv4 == Open:
		return false
	}
	return a.Obstacle() != "" || b.Obstacle() != ""
}

// Mend is what helps wherever no hole can be punched.
const Mend = "run `worldnode host` or `worldnode relay` for the room on a machine with a public address"

func (i Impasse) Error() string {
	const (
		here, there = "your network", "the other player's network"
		forward     = "turn on UPnP in either router, or " + Mend
		bridge      = "use a network that has both, or " + Mend + " of each kind"
	)
	ours, theirs := i.Ours.Obstacle(), i.Theirs.Obstacle()
	switch {
	case !i.Foreseen():
		return "neither of you can be reached from outside, and a router or firewall dropped the calls that you made to each other; try again, " + forward
	case i.Ours.IPv4 == NoIPv4:
		return here + " " + ours + ", and " + there + " only IPv4; " + bridge
	case i.Theirs.IPv4 == NoIPv4:
		return there + " " + theirs + ", and yours only IPv4; " + bridge
	case ours == theirs:
		return "neither of you can be reached: each of your networks " + ours + "; " + forward
	case ours != "" && theirs != "":
		return "neither of you can be reached: " + here + " " + ours + ", and " + there + " " + theirs + "; " + forward
	case ours != "":
		return "you cannot be reached: " + here + " " + ours + "; use another network, " + forward
	}
	return "the other player cannot be reached: their network " + theirs + "; have them use another network, " + forward
}
