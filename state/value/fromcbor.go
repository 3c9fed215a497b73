package value

import (
	"bytes"
	"math"
	"unicode/utf8"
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
func (r *cborReader) head() (head, *fault) {
	for {
		h, f := r.rawHead()
		if f == nil && h.major() == majorTag {
			if h.arg == tagSelfDescribed {
				continue
			}
			if h.arg == tagBignum || h.arg == tagNegBignum {
				h, f = r.bignum(h.arg)
			}
		}
		if f == nil && h.isInt() && h.arg > math.MaxInt64 {
			f = outOfRange()
		}
		return h, f
	}
}

func (r *cborReader) rawHead() (head, *fault) {
	h := readHead(r.in)
	if h.size == 0 {
		return h, h.malformed()
	}
	r.in = r.in[h.size:]
	return h, nil
}

func (r *cborReader) bignum(tag uint64) (head, *fault) {
	h, f := r.rawHead()
	if f != nil {
		return h, f
	}
	if h.major() != majorBytes {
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
		return shortHead(majorNegative, n), nil
	}
	return shortHead(majorUint, n), nil
}

// more reports whether the item opened by h has a member after the first n.
func (r *cborReader) more(h head, n int) bool {
	if !h.indefinite() {
		return uint64(n) < h.arg
	}
	if len(r.in) > 0 && r.in[0] == codeBreak {
		r.in = r.in[1:]
		return false
	}
	return true
}

// string reads the text or bytes opened by h. The result may be in scratch.
func (r *cborReader) string(h head) ([]byte, *fault) {
	if !h.indefinite() {
		if h.arg > uint64(len(r.in)) {
			return nil, truncated()
		}
		s := r.in[:h.arg]
		r.in = r.in[h.arg:]
		if h.major() == majorText && !utf8.Valid(s) {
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
		if part.major() != h.major() || part.indefinite() {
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
	switch major := h.major(); {
	case h.isInt():
		r.put(shortHead(major, h.arg))
	case h.isFloat():
		r.put(floatHead(h.float()))
	case major == majorBytes || major == majorText:
		s, f := r.string(h)
		if f != nil {
			return f
		}
		return r.putString(major, s)
	case major == majorArray || major == majorMap:
		return r.container(h, depth)
	case major == majorTag:
		return r.tag(h.arg, depth)
	default:
		r.put(h)
		return checkSimple(h)
	}
	return nil
}

func (r *cborReader) container(h head, depth int) *fault {
	if depth == maxDepth {
		return tooDeep()
	}
	member := func() *fault { return r.item(depth + 1) }
	start, n := r.open(), 0
	if h.major() == majorMap {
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
	r.close(start, majorArray, n)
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
	r.put(shortHead(majorTag, tag))
	if s != nil {
		return r.components(s, h)
	}
	if h.major() != majorBytes {
		return badLink()
	}
	content, f := r.string(h)
	if f == nil {
		f = checkLink(content)
	}
	if f != nil {
		return f
	}
	return r.putString(majorBytes, content)
}

func (r *cborReader) components(s *shape, array head) *fault {
	if array.major() != majorArray {
		return s.mismatch()
	}
	r.put(shortHead(majorArray, uint64(s.len)))
	for i := range s.len {
		if !r.more(array, i) {
			return s.mismatch()
		}
		switch h, f := r.head(); {
		case f != nil:
			return f.atIndex(i)
		case s.ints && h.isInt():
			r.put(intHead(h.int()))
		case !s.ints && (h.isInt() || h.isFloat()):
			r.put(floatHead(h.float()))
		default:
			return s.mismatch().atIndex(i)
		}
	}
	if r.more(array, s.len) {
		return s.mismatch()
	}
	return nil
}
