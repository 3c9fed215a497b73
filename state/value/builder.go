package value

import (
	"bytes"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/state/cborhead"
)

// A builder writes deterministic CBOR for a reader that learns a container's
// length, and the order of a map's keys, only at its end. Nothing written is
// taken back, so once out is past MaxSize the value is too large.
type builder struct {
	out     []byte
	entries []entry  // of every map still open, outermost first
	scratch []byte   // holds nothing from one item to the next
	commas  []uint64 // for jsonReader.hasOneKey
}

// An entry is a key and its value, as offsets in out.
type entry struct{ start, keyEnd, end int }

var builders = sync.Pool{New: func() any { return new(builder) }}

func newBuilder() *builder { return builders.Get().(*builder) }

// finish returns the value written, or f as an error. It is b's last use.
func (b *builder) finish(f *fault) (v Value, err error) {
	if f == nil {
		f = b.checkSize()
	}
	if err = f.err(); err == nil {
		v = own(b.out)
	}
	if cap(b.out)+cap(b.scratch) <= MaxSize {
		b.out, b.entries, b.commas = b.out[:0], b.entries[:0], b.commas[:0]
		builders.Put(b)
	}
	return v, err
}

func (b *builder) checkSize() *fault {
	if len(b.out) > MaxSize {
		return tooLarge()
	}
	return nil
}

func (b *builder) put(h cborhead.Head) { b.out = h.Append(b.out) }

func (b *builder) putString(major byte, s []byte) *fault {
	if len(b.out)+len(s) > MaxSize {
		return tooLarge()
	}
	b.put(cborhead.Shortest(major, uint64(len(s))))
	b.out = append(b.out, s...)
	return nil
}

// open leaves one byte for a container's head, and returns its offset.
func (b *builder) open() int {
	b.out = append(b.out, 0)
	return len(b.out) - 1
}

// close writes the head of the container that was opened at start.
func (b *builder) close(start int, major byte, n int) {
	var buf [9]byte
	b.out = slices.Replace(b.out, start, start+1, cborhead.Shortest(major, uint64(n)).Append(buf[:0])...)
}

// closeMap sorts the last n entries, which are those of the map opened at start,
// and closes it.
func (b *builder) closeMap(start, n int) *fault {
	entries := b.entries[len(b.entries)-n:]
	b.entries = b.entries[:len(b.entries)-n]
	byKey := func(x, y entry) int { return bytes.Compare(b.key(x), b.key(y)) }
	sorted := slices.IsSortedFunc(entries, byKey)
	if !sorted {
		slices.SortFunc(entries, byKey)
	}
	for i := 1; i < n; i++ {
		if byKey(entries[i-1], entries[i]) == 0 {
			return duplicate(b.key(entries[i]))
		}
	}
	if !sorted {
		b.scratch = b.scratch[:0]
		for _, e := range entries {
			b.scratch = append(b.scratch, b.out[e.start:e.end]...)
		}
		copy(b.out[start+1:], b.scratch)
	}
	b.close(start, cborhead.Map, n)
	return nil
}

func (b *builder) key(e entry) Value { return b.out[e.start:e.keyEnd] }

// putEntry writes one entry of a map by calling key, then value.
func (b *builder) putEntry(key, value func() *fault) *fault {
	e := entry{start: len(b.out)}
	if f := key(); f != nil {
		return f.inKey()
	}
	e.keyEnd = len(b.out)
	if f := value(); f != nil {
		return f.atKey(b.key(e))
	}
	e.end = len(b.out)
	b.entries = append(b.entries, e)
	return nil
}

// putForeignTag writes a tag that lies inside depth levels, and is neither a
// link nor a shape, then calls content.
func (b *builder) putForeignTag(tag uint64, depth int, content func() *fault) *fault {
	if depth == maxDepth {
		return tooDeep()
	}
	b.put(cborhead.Shortest(cborhead.Tag, tag))
	start := len(b.out)
	if f := content(); f != nil {
		return f
	}
	return checkForeignTag(tag, cborhead.Read(b.out[start:]))
}
