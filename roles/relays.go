package roles

import (
	"crypto/hmac"
	"crypto/sha256"
	"slices"
)

// MaxRelays bounds the standalone relays of a room, and of a node.
const MaxRelays = 4

// maxPassAddrs bounds the bytes of a relay's addresses.
const maxPassAddrs = 900

// Pass lets its holder use a standalone relay. Its text is a Ticket's, for no room.
type Pass struct {
	_     struct{} `cbor:",toarray"`
	Relay Contact
	Key   [16]byte
}

// ForRoom returns the pass that a room's members are given in place of the relay's own. The
// relay takes it only from members of that room, and its own key cannot be worked out from it.
func (p Pass) ForRoom(room ID) Pass {
	mac := hmac.New(sha256.New, p.Key[:])
	mac.Write(append([]byte("worldnode relay"), room[:]...))
	return Pass{Relay: p.Relay, Key: [16]byte(mac.Sum(nil))}
}

// Holds reports whether the log has an entry.
func (l *Log) Holds(id ID) bool { return l.has(id) }

// AddWithoutKeepList is Add for a relay, which needs to know only who is a
// member. Keep-lists decide nothing but commits, and such a log must judge none.
func (l *Log) AddWithoutKeepList(e *Entry) error {
	bare := *e
	bare.Pages = make([][]byte, len(e.Keep))
	return l.Add(&bare)
}

// parsePass finds a pass in text, as ParseTicket does an invite.
func parsePass(text string) (Pass, error) {
	t, err := ParseTicket(text)
	if ReasonOf(err) == Protocol {
		return Pass{}, Protocol.Errorf("the pass is from a newer version of worldnode; upgrade this one")
	} else if err != nil {
		return Pass{}, Invalid.Errorf("that is not a relay's pass, or not all of it; copy the text that `worldnode relay` prints, which starts with %s", ticketPrefix)
	}
	if !t.IsPass() {
		return Pass{}, Invalid.Errorf("that is an invite to a room; give the pass that `worldnode relay` prints")
	}
	p := Pass{Relay: t.Contacts[0], Key: t.Secret}
	return p, checkPasses([]Pass{p})
}

// ParsePasses reads the passes of one room, or of one node.
func ParsePasses(texts []string) (passes []Pass, err error) {
	if len(texts) > MaxRelays {
		return nil, TooLarge.Errorf("%d relays were given, and the limit is %d", len(texts), MaxRelays)
	}
	for _, text := range texts {
		pass, err := parsePass(text)
		if err != nil {
			return nil, err
		}
		passes = append(passes, pass)
	}
	return passes, nil
}

// IsPass reports whether the text was a relay's pass, and not an invite.
func (t Ticket) IsPass() bool { return t.Room == ID{} && len(t.Contacts) == 1 }

func (p Pass) String() string { return Ticket{Secret: p.Key, Contacts: []Contact{p.Relay}}.String() }

func checkPasses(passes []Pass) error {
	if len(passes) > MaxRelays {
		return TooLarge.Errorf("a room has at most %d relays", MaxRelays)
	}
	for _, p := range passes {
		if size := len(slices.Concat(p.Relay.Addrs...)) + 2*len(p.Relay.Addrs); size == 0 || size > maxPassAddrs {
			return Invalid.Errorf("a relay's pass names its addresses, in at most %d bytes", maxPassAddrs)
		}
	}
	return nil
}
