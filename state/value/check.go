package value

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/worldnode/worldnode/state/cborhead"
)

// Check reports whether b is exactly one value in deterministic form, within
// every limit. It allocates only to describe a failure.
func Check(b []byte) error {
	if len(b) > MaxSize {
		return inputTooLarge(len(b), MaxSize)
	}
	return checkWhole(b).err()
}

func checkWhole(b []byte) *fault {
	if len(b) == 0 {
		return invalid("there is no value; to store nothing, use null")
	}
	rest, f := checkItem(b, 0)
	if f == nil && len(rest) > 0 {
		return trailing(len(rest))
	}
	return f
}

func trailing(n int) *fault { return invalidf("the value is followed by more data (%d bytes)", n) }

func badSimple(h cborhead.Head) *fault {
	if h.Arg == 23 {
		return invalid("undefined is not a value; use null")
	}
	return invalidf("CBOR's simple value %d is not a value; only false, true and null are", h.Arg)
}

// checkItem checks the first item of b, which lies inside depth levels, and
// returns what follows it.
func checkItem(b []byte, depth int) ([]byte, *fault) {
	h := cborhead.Read(b)
	if h.Size == 0 {
		return nil, malformed(h)
	}
	b = b[h.Size:]
	major := h.Major()
	if major == cborhead.Simple {
		return b, checkSimple(h)
	}
	if h != cborhead.Shortest(major, h.Arg) {
		return nil, invalid("not deterministic CBOR: a number or length is not in its shortest, definite form")
	}
	switch major {
	case cborhead.Uint, cborhead.Negative:
		if h.Arg > math.MaxInt64 {
			return nil, outOfRange()
		}
		return b, nil
	case cborhead.Tag:
		return checkTag(h.Arg, b, depth)
	}
	if h.Arg > uint64(len(b)) {
		return nil, truncated()
	}
	n := int(h.Arg)
	switch {
	case major == cborhead.Text && !utf8.Valid(b[:n]):
		return nil, notUTF8()
	case major == cborhead.Text || major == cborhead.Bytes:
		return b[n:], nil
	case depth == maxDepth:
		return nil, tooDeep()
	case major == cborhead.Map:
		return checkEntries(b, n, depth+1)
	}
	for i := range n {
		var f *fault
		if b, f = checkItem(b, depth+1); f != nil {
			return nil, f.atIndex(i)
		}
	}
	return b, nil
}

func checkSimple(h cborhead.Head) *fault {
	switch {
	case h.IsFloat():
		if h != cborhead.OfFloat(h.Float()) {
			return invalid("not deterministic CBOR: a double is not in its shortest form")
		}
	case h.Code < cborhead.False || h.Code > cborhead.Null:
		return badSimple(h)
	}
	return nil
}

func checkEntries(b []byte, n, depth int) ([]byte, *fault) {
	var previous []byte
	for range n {
		rest, f := checkItem(b, depth)
		if f != nil {
			return nil, f.inKey()
		}
		key := b[:len(b)-len(rest)]
		switch bytes.Compare(previous, key) {
		case 0:
			return nil, duplicate(key)
		case 1:
			return nil, invalid("not deterministic CBOR: the key is out of order").atKey(key)
		}
		if b, f = checkItem(rest, depth); f != nil {
			return nil, f.atKey(key)
		}
		previous = key
	}
	return b, nil
}

// checkTag checks the content of a tag, at the start of b.
func checkTag(tag uint64, b []byte, depth int) ([]byte, *fault) {
	h := cborhead.Read(b)
	if h.Size == 0 {
		return nil, malformed(h)
	}
	if s := shapeByTag(tag); s != nil {
		if h != cborhead.Shortest(cborhead.Array, uint64(s.len)) {
			return nil, s.mismatch()
		}
		return checkComponents(s, b[h.Size:])
	}
	if tag == tagLink {
		if h.Major() != cborhead.Bytes {
			return nil, badLink()
		}
		rest, f := checkItem(b, depth)
		if f != nil {
			return nil, f
		}
		return rest, checkLink(b[h.Size : len(b)-len(rest)])
	}
	if f := checkForeignTag(tag, h); f != nil {
		return nil, f
	}
	if depth == maxDepth {
		return nil, tooDeep()
	}
	return checkItem(b, depth+1)
}

func checkComponents(s *shape, b []byte) ([]byte, *fault) {
	for i := range s.len {
		if len(b) > 0 {
			if h := (cborhead.Head{Code: b[0]}); (s.ints && !h.IsInt()) || (!s.ints && !h.IsFloat()) {
				return nil, s.mismatch().atIndex(i)
			}
		}
		var f *fault
		if b, f = checkItem(b, 0); f != nil {
			return nil, f.atIndex(i)
		}
	}
	return b, nil
}
