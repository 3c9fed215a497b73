package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// Limits on one commit. Its size is the sum of its keys and values, in bytes, and a little for each add and each lifetime.
const (
	MaxBatchWrites = 4096
	maxBatchSize   = 900 << 10
)

const (
	commitFormat  = 2
	commitDomain  = "worldnode commit"
	maxCommitSize = 1000 << 10 // a full batch with its framing; under Badger's value threshold
	// writerOffset is where the writer's key lies in a sealed commit.
	writerOffset = 39
	// The most that a commit needs beside its writes, and that a write needs beside its size and its Seen.
	maxHeadSize = 2560
	maxFraming  = 24
)

// commitBody is what is signed.
type commitBody struct {
	_      struct{} `cbor:",toarray"`
	Format uint8
	Room   roles.ID
	Writer roles.Member
	Heads  []roles.ID // the membership that the writer saw
	Map    string     // "" if every key is room-wide
	Writes []commitWrite
}

type commitWrite struct {
	_       struct{} `cbor:",toarray"`
	Key     string
	InMap   bool
	Version Version
	Value   []byte // the value's CBOR; null erases
	// Format 1 ends here.
	Expires uint64 // as in Record, or wholePrefix
	Seen    []byte // see seen; null if empty
	Add     []byte // see addSize; null unless it is an add, which has none of the three before
}

// wholePrefix, as the end of a write that has no value, makes that an erase of every key that starts with its own.
const wholePrefix = Never

func (w commitWrite) erasesPrefix() bool { return w.Expires == wholePrefix }

func (w commitWrite) winning() winning {
	if w.erasesPrefix() {
		return winning{seen: w.Seen}
	}
	return winning{w.Value, int64(w.Expires), w.Seen}
}

func (w commitWrite) wellFormed() bool {
	if w.Add != nil {
		return len(w.Add) == addSize && w.Value == nil && w.Expires == 0 && w.Seen == nil
	}
	lifetime := w.Expires == 0 || w.Expires < Never && w.Value != nil || w.erasesPrefix() && w.Value == nil
	return lifetime && len(w.Seen) <= maxSeen && len(w.Seen)%seenEntrySize == 0
}

// unsealCommit reads a body of either format with the CBOR library.
func unsealCommit(raw []byte, unseal func([]byte, any) error) (body commitBody, err error) {
	if formatOf(raw) != 1 {
		err = unseal(raw, &body)
		return body, err
	}
	var first struct {
		_      struct{} `cbor:",toarray"`
		Format uint8
		Room   roles.ID
		Writer roles.Member
		Heads  []roles.ID
		Map    string
		Writes []struct {
			_       struct{} `cbor:",toarray"`
			Key     string
			InMap   bool
			Version Version
			Value   []byte
		}
	}
	err = unseal(raw, &first)
	body = commitBody{Format: first.Format, Room: first.Room, Writer: first.Writer, Heads: first.Heads, Map: first.Map, Writes: make([]commitWrite, len(first.Writes))}
	for i, w := range first.Writes {
		body.Writes[i] = commitWrite{Key: w.Key, InMap: w.InMap, Version: w.Version, Value: w.Value}
	}
	return body, err
}

// Commit is a well-formed set of writes whose signature has been checked. It
// is applied whole or not at all. A log accepts nothing else.
type Commit struct {
	body commitBody
	id   roles.ID
	raw  []byte
	// source is the member from whose log it was pulled, or zero.
	source roles.Member
}

// PulledFrom notes the member that holds the commit in its log, and may vouch for it. It comes before c is shared.
func (c *Commit) PulledFrom(m roles.Member) { c.source = m }

// Size returns the length of the signed bytes.
func (c *Commit) Size() int { return len(c.raw) }

// Raw returns the signed bytes, which must not be modified.
func (c *Commit) Raw() []byte { return c.raw }

// Writer returns the member that signed it.
func (c *Commit) Writer() roles.Member { return c.body.Writer }

// Writes yields each of its writes, an add as one with no value.
func (c *Commit) Writes(yield func(Record) bool) {
	for _, w := range c.body.Writes {
		if !yield(c.record(w)) {
			return
		}
	}
}

// First returns the first of its writes.
func (c *Commit) First() Record { return c.record(c.body.Writes[0]) }

// VerifyCommits checks the shape and signature of commits from a peer, and
// returns those that pass along with the first complaint about the others.
func VerifyCommits(raws [][]byte) (good []*Commit, complaint error) {
	seals := make([]roles.Sealed, 0, len(raws))
	for _, raw := range raws {
		c, err := parseCommit(raw)
		if err == nil {
			good, seals = append(good, c), append(seals, roles.Sealed{Signer: c.body.Writer, Raw: raw})
		} else if complaint == nil {
			complaint = err
		}
	}
	for i, ok := range roles.VerifySeals(commitDomain, seals...) {
		if !ok {
			if complaint == nil {
				complaint = roles.Invalid.Errorf("commit %s has a bad signature", good[i].id)
			}
			good[i] = nil
		}
	}
	return slices.DeleteFunc(good, func(c *Commit) bool { return c == nil }), complaint
}

// formatOf returns a commit's format, or 0. Whatever else changes, the body stays an array that starts with that number.
func formatOf(raw []byte) byte {
	const short = 24 // a CBOR head below this is its own value
	if len(raw) > 2 && raw[0] == 0x82 && raw[1]-0x80 < short && raw[2] < short {
		return raw[2]
	}
	return 0
}

func parseCommit(raw []byte) (c *Commit, err error) {
	if format := formatOf(raw); format > commitFormat {
		return nil, roles.Protocol.Errorf("a commit is of format %d and this node reads %d; upgrade this node", format, commitFormat)
	}
	if len(raw) > maxCommitSize {
		return nil, roles.TooLarge.Errorf("a commit of %d bytes is over the limit of %d", len(raw), maxCommitSize)
	}
	c = &Commit{id: roles.Hash(raw), raw: raw}
	var read bool
	if c.body, read = fastDecodeCommit(raw); !read {
		if c.body, err = unsealCommit(raw, roles.Unseal); err != nil {
			return nil, err
		}
	}
	if c.body.Format == 0 || c.body.Format > commitFormat {
		return nil, roles.Invalid.Errorf("no commit is of format %d", c.body.Format)
	}
	writes := make([]Write, len(c.body.Writes))
	inMap := false
	for i, w := range c.body.Writes {
		writes[i], inMap = Write{Key: w.Key, Value: w.Value}, inMap || w.InMap
		if !w.wellFormed() || w.erasesPrefix() != c.ErasesPrefix() {
			return nil, roles.Invalid.Errorf("the write to %.80q is malformed", w.Key)
		}
		if w.Value != nil {
			if err := value.Check(w.Value); err != nil {
				return nil, roles.Invalid.Errorf("the value of %.80q: %w", w.Key, err)
			}
		}
	}
	if inMap || c.body.Map != "" {
		if err := roles.CheckMap(c.body.Map); err != nil {
			return nil, err
		}
		if !inMap {
			return nil, roles.Invalid.Errorf("the commit names a map and writes nothing in it")
		}
	}
	if c.ErasesPrefix() {
		return c, c.checkPrefixErase()
	}
	return c, CheckBatch(writes)
}

// CheckBatch refuses writes that cannot form one commit.
func CheckBatch(writes []Write) error {
	switch {
	case len(writes) == 0:
		return roles.Invalid.Errorf("the batch has no writes")
	case len(writes) == 1:
		return nil
	case len(writes) > MaxBatchWrites:
		return roles.TooLarge.Errorf("the batch has %d writes and the limit is %d; split it", len(writes), MaxBatchWrites)
	}
	keys := make(map[string]bool, len(writes))
	for _, w := range writes {
		if keys[w.Key] {
			return roles.Invalid.Errorf("the batch writes %.80q twice; keep only its last write", w.Key)
		}
		keys[w.Key] = true
	}
	if size := sizeOf(writes); size > maxBatchSize {
		return roles.TooLarge.Errorf("the batch has %d bytes of keys and values and the limit is %d; split it", size, maxBatchSize)
	}
	return nil
}

func sizeOf(writes []Write) (size int) {
	for _, w := range writes {
		size += w.size()
	}
	return size
}

func (w Write) size() int {
	switch {
	case w.Add != nil:
		return len(w.Key) + addSize
	case w.Expires != 0:
		return len(w.Key) + len(w.Value) + 8
	}
	return len(w.Key) + len(w.Value)
}

func sealCommit(id *roles.Identity, body commitBody) *Commit {
	body.Format, body.Writer = commitFormat, id.Member()
	raw := id.Seal(commitDomain, &body)
	return &Commit{body: body, id: roles.Hash(raw), raw: raw}
}

// mapOf returns the map that one of the writes lies in.
func (b *commitBody) mapOf(w commitWrite) string {
	if w.InMap {
		return b.Map
	}
	return ""
}

// placeOf returns the slot that one of the writes goes to.
func (b *commitBody) placeOf(w commitWrite) place {
	p := place{b.mapOf(w), w.Key}
	if w.erasesPrefix() {
		return prefixPlace(p)
	}
	return p
}

// scope returns the part of the reconciled set that c belongs to: its map, or
// "" if it has any room-wide key.
func (c *Commit) scope() string {
	if slices.ContainsFunc(c.body.Writes, func(w commitWrite) bool { return !w.InMap }) {
		return ""
	}
	return c.body.Map
}

func (c *Commit) newest() (v Version) {
	for _, w := range c.body.Writes {
		v = max(v, w.Version)
	}
	return v
}

func (c *Commit) record(w commitWrite) Record {
	return Record{Map: c.body.mapOf(w), Key: w.Key, Value: w.Value, Version: w.Version, Writer: c.body.Writer, Expires: w.winning().expires, Prefix: w.erasesPrefix(), Channel: routes.Durable}
}

func (c *Commit) summary() roles.CommitSummary {
	return roles.CommitSummary{ID: c.id, Writer: c.body.Writer, Heads: c.body.Heads, Prefix: c.ErasesPrefix(), Keys: func(yield func(string, string) bool) {
		for _, w := range c.body.Writes {
			if !yield(c.body.mapOf(w), w.Key) {
				return
			}
		}
	}}
}
