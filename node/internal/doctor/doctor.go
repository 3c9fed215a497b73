// Package doctor puts a survey of a node's reach into plain words. It does no I/O.
//
// It calls a node reachable only on the word of a peer beyond its router.
package doctor

import (
	"fmt"
	"slices"
	"strings"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate"
)

// Diagnosis is node.Reach, which says what the fields mean.
type Diagnosis struct {
	Verdict, Summary string
	Findings, Advice []string
}

// Diagnose returns what s means for someone who wants friends to join.
func Diagnose(s replicate.Survey) Diagnosis {
	d := &exam{Survey: s}
	outside := slices.DeleteFunc(slices.Clone(s.Witnesses), func(w replicate.Witness) bool { return !manet.IsPublicAddr(w.Sees) })
	if s.Loopback {
		d.examineRelays()
		d.conclude("local", "No: only programs on this machine can reach this node.")
		d.advise("Start it without --loopback.")
		return d.Diagnosis
	}
	d.examineAddrs()
	d.examineRouter()
	open, refused := d.examineWitnesses(outside)
	relayed := d.examineRelays()
	d.examineInternet()
	switch {
	case open:
		d.conclude("direct", "Yes: friends can reach this node directly.")
	case relayed:
		d.conclude("relayed", "Yes, through a relay, for as long as that is running.")
		if d.PublicRelays == 0 {
			d.examineMapping(outside)
		}
		d.adviseOpening("To need no relay, ")
	case !refused && slices.ContainsFunc(s.Addrs, isPublic):
		d.conclude("likely", "Probably: this node has a public address, but nobody outside is connected who could try it.")
		d.advise("Check that no firewall blocks %s, and ask again once a friend has joined.", d.ports())
	case s.PublicRelays > 0 && s.NAT.Obstacle() == "":
		d.conclude("punched", "Yes, most can, by hole punching, if they have the internet on too.")
		d.adviseOpening("To let in friends on mobile networks too, ")
	case s.PublicRelays > 0:
		d.conclude("restricted", "Only "+whoGetsThrough(s.NAT)+" can connect from elsewhere.")
		d.advise("To let in anyone, %s.", replicate.Mend)
		if s.NAT.IPv4 != replicate.NoIPv4 {
			d.adviseOpening("Or ")
		}
	case len(s.Bound) == 0:
		d.conclude("local", "No: this node listens nowhere, and has no relay. It can still join others.")
		d.adviseOthers()
	default:
		d.conclude("lan", "Only friends on the same network can reach this node. It can still join others.")
		if !s.Internet {
			d.advise("To let friends in from elsewhere, turn on %s, and have them do the same.", replicate.InternetSwitch)
		} else {
			d.advise("Check this computer's connection to the internet, and --bootstrap if you gave it.")
		}
		d.adviseOpening("Or ")
		d.adviseOthers()
	}
	return d.Diagnosis
}

type exam struct {
	replicate.Survey
	Diagnosis
}

func (d *exam) conclude(verdict, summary string) { d.Verdict, d.Summary = verdict, summary }

func (d *exam) find(format string, args ...any) {
	d.Findings = append(d.Findings, fmt.Sprintf(format, args...))
}

func (d *exam) advise(format string, args ...any) {
	d.Advice = append(d.Advice, fmt.Sprintf(format, args...))
}

// isPublic leaves out IPv6, which most routers have a firewall for.
func isPublic(addr ma.Multiaddr) bool { return addr[0].Code() != ma.P_IP6 && manet.IsPublicAddr(addr) }

func host(addr ma.Multiaddr) string { return addr[0].Value() }

func port(addr ma.Multiaddr) string {
	return strings.ToUpper(addr[1].Protocol().Name) + " port " + addr[1].Value()
}

// list joins the distinct words that describe addrs.
func list(addrs []ma.Multiaddr, describe func(ma.Multiaddr) string) string {
	var words []string
	for _, addr := range addrs {
		if word := describe(addr); !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, " and ")
}

func (d *exam) ports() string { return list(d.Bound, port) }

func (d *exam) examineAddrs() {
	addrs := slices.DeleteFunc(slices.Clone(d.Addrs), manet.IsIPLoopback)
	switch {
	case len(d.Bound) == 0:
	case len(addrs) == 0:
		d.find("It listens on %s, at no address but this machine's own. Check the network, and --listen.", d.ports())
	default:
		d.find("It listens on %s, and gives its address as %s.", d.ports(), list(addrs, host))
	}
}

// behindAnother reports whether the router that mapped a port has no public address itself.
func (d *exam) behindAnother() bool {
	return len(d.Forwarded) > 0 && !slices.ContainsFunc(d.Forwarded, isPublic)
}

func (d *exam) examineRouter() {
	switch {
	case d.behindAnother():
		d.find("The router forwards a port, but is behind another router, perhaps your provider's: its address is %s.", host(d.Forwarded[0]))
	case len(d.Forwarded) > 0:
		d.find("The router forwards %s of %s.", list(d.Forwarded, port), host(d.Forwarded[0]))
	case d.PortMap:
		d.find("The router did not forward a port when asked.")
	}
}

func (d *exam) examineWitnesses(outside []replicate.Witness) (open, refused bool) {
	for _, w := range outside {
		shut := slices.DeleteFunc(slices.Clone(w.Tried), func(a ma.Multiaddr) bool { return ma.Contains(w.Open, a) })
		switch {
		case len(w.Open) > 0:
			open = true
			d.find("%.16s called %s from outside, and got through on %s.", w.Member, host(w.Sees), list(w.Open, port))
			if !slices.ContainsFunc(d.Addrs, func(a ma.Multiaddr) bool { return isPublic(a) || host(a) == host(w.Sees) }) && d.Advice == nil {
				d.advise("Start the node with --announce %s, or its invites will lack that address.", host(w.Sees))
			}
		case len(shut) > 0:
			refused = true
			d.find("%.16s called %s from outside, and got no answer on %s.", w.Member, host(w.Sees), list(shut, port))
		}
	}
	if len(outside) == 0 {
		d.find("No member or relay outside this network is connected, so nobody could call this node to check.")
	}
	return open, refused
}

func (d *exam) examineRelays() (works bool) {
	for _, r := range d.Relays {
		switch {
		case r.Err != nil:
			d.find("The relay %.16s cannot be used: %v.", r.Member, r.Err)
		case r.Standalone && (r.Public || d.Loopback):
			d.find("The relay %.16s takes calls for it.", r.Member)
		case r.Standalone:
			d.find("The relay %.16s has no public address. Whoever runs it can give it one with --announce.", r.Member)
		case r.Public:
			d.find("The member %.16s takes calls for it.", r.Member)
		}
		works = works || r.Err == nil && r.Public
	}
	return works
}

func (d *exam) examineInternet() {
	switch {
	case !d.Internet:
		return
	case !d.DHTAnswers && d.PublicRelays == 0:
		d.find("The internet is on, but no node of the DHT answers.")
	case d.PublicRelays == 0:
		d.find("The DHT answers, but none of its nodes relays for this one, so no hole punch can be arranged.")
	default:
		d.find("A public relay takes calls for it, to arrange hole punches.")
	}
	if obstacle := d.NAT.Obstacle(); obstacle != "" {
		d.find("This network %s.", obstacle)
	} else if d.NAT.IPv4 == replicate.IndependentMapping {
		d.find("The router keeps to one port, so holes can be punched through it.")
	}
}

// examineMapping says whether holes can be punched, if the ports that peers see tell.
func (d *exam) examineMapping(outside []replicate.Witness) {
	var seen []ma.Multiaddr
	for _, w := range outside {
		if w.Sees[1].Code() == ma.P_UDP {
			seen = append(seen, w.Sees)
		}
	}
	switch {
	case len(seen) == 0:
		d.find("It reaches the outside over TCP alone, so UDP may be blocked, and links to friends behind routers stay relayed.")
	case slices.ContainsFunc(seen, func(a ma.Multiaddr) bool { return host(a) == host(seen[0]) && port(a) != port(seen[0]) }):
		d.find("The router gives each call another port, so links to friends behind routers stay relayed.")
	case len(seen) > 1 || slices.ContainsFunc(d.Bound, func(a ma.Multiaddr) bool { return port(a) == port(seen[0]) }):
		d.find("The router keeps to one port, so most relayed links become direct within seconds.")
	default:
		d.find("The router changes the port, so links to friends behind routers may stay relayed.")
	}
}

func (d *exam) adviseOpening(purpose string) {
	switch {
	case len(d.Bound) == 0:
	case d.behindAnother():
		d.advise("%sask your provider for a public address. Forwarding a port on your own router does not help.", purpose)
	case len(d.Forwarded) > 0 || slices.ContainsFunc(d.Addrs, isPublic):
		d.advise("%sopen %s in this machine's firewall, and in any router on the way.", purpose, d.ports())
	case d.PortMap:
		d.advise("%sturn on UPnP in the router; or forward %s to this machine, and start the node with --announce and your public address.", purpose, d.ports())
	default:
		d.advise("%sstart the node with --portmap; or forward %s to this machine, and start it with --announce and your public address.", purpose, d.ports())
	}
}

func (d *exam) adviseOthers() {
	d.advise("Or run `worldnode relay` on a machine with a public address, and give its pass to --relay.")
	d.advise("Or let a friend who can be reached make the room, and join that.")
}
