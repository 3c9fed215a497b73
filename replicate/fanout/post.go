package fanout

import (
	"encoding/binary"
	"time"

	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// maxPost is about the most that one post of updates holds.
const maxPost = 64 << 10

// Post is a packet for the subscribers of a scope.
type Post struct {
	Scope  string
	To     []Short // those of them that it is for, or nil for all
	Packet []byte
}

// UpdatePosts packs this member's updates.
func UpdatePosts(scope string, updates []state.KeyUpdate) (posts []Post) {
	for len(updates) > 0 {
		packet := append(make([]byte, 0, 64), kindUpdates)
		for ; len(updates) > 0 && len(packet) < maxPost; updates = updates[1:] {
			packet = appendUpdate(packet, updates[0])
		}
		posts = append(posts, Post{Scope: scope, Packet: packet})
	}
	return posts
}

// FramePost packs one of this member's frames.
func FramePost(scope string, f state.Frame) Post {
	return Post{Scope: scope, Packet: appendFrame([]byte{kindFrames}, f)}
}

// MessagePost packs an unreliable message for some members, of whom there is at least one.
func MessagePost(to []roles.Member, m rpc.Message) Post {
	packet := appendBytes(appendBytes(appendBytes([]byte{kindMessage, byte(m.To)}, m.Scope), m.Name), m.Value)
	if from, to := guestBytes(m.FromGuest), guestBytes(m.ToGuest); from != nil || to != nil {
		packet = appendBytes(appendBytes(packet, from), to)
	}
	return Post{To: shortsOf(to), Packet: packet}
}

func guestBytes(guest roles.Member) []byte {
	if guest == (roles.Member{}) {
		return nil
	}
	return guest[:]
}

func shortsOf(members []roles.Member) (all []Short) {
	for _, m := range members {
		all = append(all, ShortOf(m))
	}
	return all
}

// envelope is what a post has around its packet on its way from the topic to the outlets. It never leaves the node.
type envelope struct {
	at     time.Duration // when it was published
	via    Short         // the host that is to forward it, or zero
	to     []byte        // Post.To, joined
	packet []byte
}

func (e envelope) encode() []byte {
	raw := make([]byte, 0, 24+len(e.to)+len(e.packet))
	return append(appendBytes(append(binary.AppendUvarint(raw, uint64(e.at)), e.via[:]...), e.to), e.packet...)
}

func openEnvelope(raw []byte) (e envelope) {
	r := reader{rest: raw}
	e.at, e.via, e.to = time.Duration(r.number()), r.author(forwarded), r.bytes()
	e.packet = r.rest
	return e
}

func join(shorts []Short) (joined []byte) {
	for _, s := range shorts {
		joined = append(joined, s[:]...)
	}
	return joined
}

// indexIn returns a member's place among some joined Shorts, or -1.
func indexIn(joined []byte, s Short) int {
	for i := 0; i+len(s) <= len(joined); i += len(s) {
		if Short(joined[i:]) == s {
			return i / len(s)
		}
	}
	return -1
}
