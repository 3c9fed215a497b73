package fanout

import (
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

const (
	// A host holds what it forwards for up to bundleTime, or until that about fills a datagram. The first after a pause is not held.
	bundleTime = 20 * time.Millisecond
	fullBundle = MaxDatagram - 100

	// A host forwards up to authorRate bytes a second of one member's, after authorBurst at once. That is over twice the default budget.
	authorRate  = 256 << 10
	authorBurst = 1 << 20
	// maxBundled bounds the bytes that wait, for a host whose own sending has stalled.
	maxBundled = 8 << 20
)

// Bundler packs the keys that a host forwards, so that one packet has many members'. What it drops of a
// frame is repaired as any lost one is, by its author. The zero value is ready, and it is not safe for concurrent use.
type Bundler struct {
	bundles map[string]*bundle
	size    int
	full    bool
	notTill time.Duration
	// paidUntil has a leaky bucket for each author, as the time at which it will be empty.
	paidUntil map[roles.Member]time.Duration
}

// bundle is one scope's packets, of which the last of each kind is still growing.
type bundle struct{ frames, updates [][]byte }

// AddUpdate takes an update that this node has accepted.
func (b *Bundler) AddUpdate(now time.Duration, scope string, author roles.Member, u state.KeyUpdate) {
	short := ShortOf(author)
	if into := b.add(now, scope, author, kindUpdates, appendUpdate(short[:], u)); into != nil {
		b.full = b.full || len(into.updates) > 1 || len(into.updates[0]) >= fullBundle
	}
}

// AddFrame takes a frame.
func (b *Bundler) AddFrame(now time.Duration, scope string, author roles.Member, f state.Frame) {
	short := ShortOf(author)
	b.add(now, scope, author, kindFrames, appendFrame(short[:], f))
}

func (b *Bundler) add(now time.Duration, scope string, author roles.Member, kind byte, record []byte) *bundle {
	if b.bundles == nil {
		b.bundles, b.paidUntil = map[string]*bundle{}, map[roles.Member]time.Duration{}
	}
	paid := max(b.paidUntil[author], now) + time.Duration(len(record))*time.Second/authorRate
	if paid-now > authorBurst*time.Second/authorRate || b.size > maxBundled {
		return nil
	}
	b.paidUntil[author], b.size = paid, b.size+len(record)
	if b.bundles[scope] == nil {
		b.bundles[scope] = new(bundle)
	}
	into := b.bundles[scope]
	packets := &into.updates
	if kind == kindFrames {
		packets = &into.frames
	}
	if n := len(*packets); n == 0 || len((*packets)[n-1]) >= maxPost {
		*packets = append(*packets, append(make([]byte, 0, MaxDatagram), kind|forwarded))
	}
	last := &(*packets)[len(*packets)-1]
	*last = append(*last, record...)
	return into
}

// Deadline returns the time at which Take will have something, or 0 if nothing waits.
func (b *Bundler) Deadline() time.Duration {
	if b.size == 0 {
		return 0
	}
	return max(b.notTill, 1)
}

// Take returns the bundles, if they are due.
func (b *Bundler) Take(now time.Duration) (posts []Post) {
	if b.size == 0 || now < b.notTill && !b.full {
		return nil
	}
	for _, scope := range slices.Sorted(maps.Keys(b.bundles)) {
		for _, packet := range slices.Concat(b.bundles[scope].frames, b.bundles[scope].updates) {
			posts = append(posts, Post{Scope: scope, Packet: packet})
		}
	}
	clear(b.bundles)
	b.size, b.full, b.notTill = 0, false, now+bundleTime
	return posts
}
