package roles

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// Ticket is an invite as people pass it around. Its text is "wn1" and then, in
// base32, a two-byte length, that many bytes of CBOR, and a CRC-32 of both. The
// length tells a cut invite from a mistyped one.
type Ticket struct {
	_        struct{} `cbor:",toarray"`
	Room     ID
	Secret   [16]byte
	Contacts []Contact // members to ask for admission
}

// Contact is a member and where it listens, as binary multiaddrs.
type Contact struct {
	_      struct{} `cbor:",toarray"`
	Member Member
	Addrs  [][]byte
}

const (
	ticketPrefix  = "wn1"
	maxTicketText = 16 << 10
	maxTicketBody = 1024 // so a ticket's first letter after the prefix is always 'a'
)

var (
	ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
	ticketStart    = regexp.MustCompile(`wn[0-9]`)
)

// IsWayBack reports whether the ticket admits nobody, and only leads a member back to its room.
func (t Ticket) IsWayBack() bool { return t.Secret == [16]byte{} }

// Key returns the public key that the invite's entry records.
func (t Ticket) Key() Member { return t.identity().member }

func (t Ticket) identity() *Identity {
	return NewIdentity(sha256.Sum256(append([]byte("worldnode invite"), t.Secret[:]...)))
}

// String returns the invite's text. Contacts that do not fit are left out, last first.
func (t Ticket) String() string {
	body := mustEncode(t)
	for len(body) > maxTicketBody {
		t.Contacts = t.Contacts[:len(t.Contacts)-1]
		body = mustEncode(t)
	}
	raw := append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...)
	return ticketPrefix + ticketEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// ParseTicket finds an invite in text that has been through a chat program:
// wrapped, quoted, in another letter case, or with words around it.
func ParseTicket(text string) (Ticket, error) {
	if len(text) > maxTicketText {
		return Ticket{}, TooLarge.Errorf("the text has %d bytes, far more than an invite; paste only the invite", len(text))
	}
	text = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(text))

	err := Invalid.Errorf("that is not an invite, or its start is cut off: an invite starts with %s; copy all of it", ticketPrefix)
	longest := 0
	for _, at := range ticketStart.FindAllStringIndex(text, 256) {
		t, reached, problem := decodeTicket(text[at[0]:])
		if problem == nil {
			return t, nil
		}
		if reached > longest {
			err, longest = problem, reached
		}
	}
	return Ticket{}, err
}

// decodeTicket reads a ticket at the start of text. On failure, reached says
// how much like a ticket the text looked, so that the best complaint is shown.
func decodeTicket(text string) (t Ticket, reached int, err error) {
	damaged := Invalid.Errorf("the invite is damaged: some characters were changed or lost; copy it again")
	rest, ok := strings.CutPrefix(text, ticketPrefix)
	if !ok {
		if len(text) < 100 || text[len(ticketPrefix)] != 'a' {
			return t, 0, damaged
		}
		return t, 1, Protocol.Errorf("the invite starts with %s, so it is from a newer version of worldnode; upgrade this one", text[:len(ticketPrefix)])
	}
	if len(rest) < 8 {
		return t, 2, Invalid.Errorf("the invite is cut short: only its first %d characters are here; copy all of it", len(text))
	}
	head, err := ticketEncoding.DecodeString(rest[:8])
	if err != nil || binary.BigEndian.Uint16(head) > maxTicketBody {
		return t, 2, damaged
	}
	size := 2 + int(binary.BigEndian.Uint16(head))
	want := ticketEncoding.EncodedLen(size + crc32.Size)
	if len(rest) < want {
		return t, 3, Invalid.Errorf("the invite is cut short: it has %d of its %d characters; copy all of it", len(text), len(ticketPrefix)+want)
	}
	raw, err := ticketEncoding.DecodeString(rest[:want])
	if err != nil || crc32.ChecksumIEEE(raw[:size]) != binary.BigEndian.Uint32(raw[size:]) || !t.decode(raw[2:size]) {
		return Ticket{}, 3, damaged
	}
	return t, 0, nil
}

// decode skips the items that a later build has put after those of this one.
func (t *Ticket) decode(body []byte) bool {
	const known = 3
	var items []cbor.RawMessage
	return decoder.Unmarshal(body, &items) == nil && len(items) >= known && decoder.Unmarshal(mustEncode(items[:known]), t) == nil
}
