package value

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/worldnode/worldnode/state/cborhead"
)

// FromCBOR returns the deterministic form of any well-formed encoding of a
// value. The result shares no memory with b.
func FromCBOR(b []byte) (Value, error) {
	if len(b) > maxInput {
		return nil, inputTooLarge(len(b), maxInput)
	}
	if len(b) <= MaxSize && checkWhole(b) == nil {
		return own(b), nil
	}
	if len(b) == 0 {
		return nil, Check(b)
	}
	r := cborReader{builder: newBuilder(), in: b}
	f := r.item(0)
	if f == nil && len(r.in) > 0 {
		f = trailing(len(r.in))
	}
	return r.finish(f)
}

// A cborReader re-encodes CBOR. It never allocates for a declared length.
type cborReader struct {
	*builder
	in []byte // not yet read
}

// head reads an item's head. It drops the tag that only marks data as CBOR, and
// turns a bignum into the integer that it spells.
func (r *cborReader) head() (cborhead.Head, *fault) {
	for {
		h, f := r.rawHead()
		if f == nil && h.Major() == cborhead.Tag {
			if h.Arg == tagSelfDescribed {
				continue
			}
			if h.Arg == tagBignum || h.Arg == tagNegBignum {
				h, f = r.bignum(h.Arg)
			}
		}
		if f == nil && h.IsInt() && h.Arg > math.MaxInt64 {
			f = outOfRange()
		}
		return h, f
	}
}

func (r *cborReader) rawHead() (cborhead.Head, *fault) {
	h := cborhead.Read(r.in)
	if h.Size == 0 {
		return h, malformed(h)
	}
	r.in = r.in[h.Size:]
	return h, nil
}

func (r *cborReader) bignum(tag uint64) (cborhead.Head, *fault) {
	h, f := r.rawHead()
	if f != nil {
		return h, f
	}
	if h.Major() != cborhead.Bytes {
		return h, invalidf("tag %d, a big integer, takes bytes", tag)
	}
	digits, f := r.string(h)
	if f != nil {
		return h, f
	}
	if digits = bytes.TrimLeft(digits, "\x00"); len(digits) > 8 {
		return h, outOfRange()
	}
	var n uint64
	for _, d := range digits {
		n = n<<8 | uint64(d)
	}
	if tag == tagNegBignum {
		return cborhead.Shortest(cborhead.Negative, n), nil
	}
	return cborhead.Shortest(cborhead.Uint, n), nil
}

// more reports whether the item opened by h has a member after the first n.
func (r *cborReader) more(h cborhead.Head, n int) bool {
	if !h.Indefinite() {
		return uint64(n) < h.Arg
	}
	if len(r.in) > 0 && r.in[0] == cborhead.Break {
		r.in = r.in[1:]
		return false
	}
	return true
}

// string reads the text or bytes opened by h. The result may be in scratch.
func (r *cborReader) string(h cborhead.Head) ([]byte, *fault) {
	if !h.Indefinite() {
		if h.Arg > uint64(len(r.in)) {
			return nil, truncated()
		}
		s := r.in[:h.Arg]
		r.in = r.in[h.Arg:]
		if h.Major() == cborhead.Text && !utf8.Valid(s) {
			return nil, notUTF8()
		}
		return s, nil
	}
	r.scratch = r.scratch[:0]
	for r.more(h, 0) {
		part, f := r.rawHead()
		if f != nil {
			return nil, f
		}
		if part.Major() != h.Major() || part.Indefinite() {
			return nil, invalid("the parts of an indefinite-length string must be definite strings of its type")
		}
		s, f := r.string(part)
		if f != nil {
			return nil, f
		}
		if len(r.scratch)+len(s) > MaxSize {
			return nil, tooLarge()
		}
		r.scratch = append(r.scratch, s...)
	}
	return r.scratch, nil
}

// item copies one item, which lies inside depth levels.
func (r *cborReader) item(depth int) *fault {
	if f := r.checkSize(); f != nil {
		return f
	}
	h, f := r.head()
	if f != nil {
		return f
	}
	switch major := h.Major(); {
	case h.IsInt():
		r.put(cborhead.Shortest(major, h.Arg))
	case h.IsFloat():
		r.put(cborhead.OfFloat(h.Float()))
	case major == cborhead.Bytes || major == cborhead.Text:
		s, f := r.string(h)
		if f != nil {
			return f
		}
		return r.putString(major, s)
	case major == cborhead.Array || major == cborhead.Map:
		return r.container(h, depth)
	case major == cborhead.Tag:
		return r.tag(h.Arg, depth)
	default:
		r.put(h)
		return checkSimple(h)
	}
	return nil
}

func (r *cborReader) container(h cborhead.Head, depth int) *fault {
	if depth == maxDepth {
		return tooDeep()
	}
	member := func() *fault { return r.item(depth + 1) }
	start, n := r.open(), 0
	if h.Major() == cborhead.Map {
		for ; r.more(h, n); n++ {
			if f := r.putEntry(member, member); f != nil {
				return f
			}
		}
		return r.closeMap(start, n)
	}
	for ; r.more(h, n); n++ {
		if f := member(); f != nil {
			return f.atIndex(n)
		}
	}
	r.close(start, cborhead.Array, n)
	return nil
}

func (r *cborReader) tag(tag uint64, depth int) *fault {
	s := shapeByTag(tag)
	if s == nil && tag != tagLink {
		return r.putForeignTag(tag, depth, func() *fault { return r.item(depth + 1) })
	}
	h, f := r.head()
	if f != nil {
		return f
	}
	r.put(cborhead.Shortest(cborhead.Tag, tag))
	if s != nil {
		return r.components(s, h)
	}
	if h.Major() != cborhead.Bytes {
		return badLink()
	}
	content, f := r.string(h)
	if f == nil {
		f = checkLink(content)
	}
	if f != nil {
		return f
	}
	return r.putString(cborhead.Bytes, content)
}

func (r *cborReader) components(s *shape, array cborhead.Head) *fault {
	if array.Major() != cborhead.Array {
		return s.mismatch()
	}
	r.put(cborhead.Shortest(cborhead.Array, uint64(s.len)))
	for i := range s.len {
		if !r.more(array, i) {
			return s.mismatch()
		}
		switch h, f := r.head(); {
		case f != nil:
			return f.atIndex(i)
		case s.ints && h.IsInt():
			r.put(cborhead.OfInt(h.Int()))
		case !s.ints && (h.IsInt() || h.IsFloat()):
			r.put(cborhead.OfFloat(h.Float()))
		default:
			return s.mismatch().atIndex(i)
		}
	}
	if r.more(array, s.len) {
		return s.mismatch()
	}
	return nil
}
