package value

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/ipfs/go-cid"

	"github.com/worldnode/worldnode/state/cborhead"
)

// special reads the rest of a one-key object, such as {"$bytes": …}, that spells
// something JSON lacks. Its key, name, has been read.
func (r *jsonReader) special(name []byte, depth int) *fault {
	f := r.expect(':')
	if f != nil {
		return f
	}
	switch string(name) {
	case "$bytes":
		f = r.bytes()
	case "$i64":
		f = r.i64()
	case "$f64":
		f = r.f64()
	case "$cid":
		f = r.link()
	case "$map":
		f = r.pairs(depth)
	case "$tag":
		f = r.tag(depth)
	default:
		s := shapeByName(name)
		if s == nil {
			key := brief(string(name))
			return invalidf("%q names no type; if it is your own key, double the $: {%q: …}", key, "$"+key)
		}
		f = r.components(s)
	}
	if f != nil {
		return f
	}
	return r.expect('}')
}

// quoted reads a string, or fails with usage if something else comes next.
func (r *jsonReader) quoted(usage string) ([]byte, *fault) {
	if r.peek() != '"' {
		return nil, invalid(usage)
	}
	return r.string()
}

func (r *jsonReader) bytes() *fault {
	const usage = "$bytes takes a string of standard base64"
	s, f := r.quoted(usage)
	if f != nil {
		return f
	}
	b, err := base64.StdEncoding.AppendDecode(nil, s)
	if err != nil {
		if b, err = base64.RawStdEncoding.AppendDecode(b[:0], s); err != nil {
			return invalid(usage)
		}
	}
	return r.putString(cborhead.Bytes, b)
}

// decimal reads a string or a number, for its caller to parse as an integer.
func (r *jsonReader) decimal(usage string) ([]byte, *fault) {
	if !r.atNumber() {
		return r.quoted(usage)
	}
	literal, _, f := r.number()
	return literal, f
}

func (r *jsonReader) i64() *fault {
	const usage = `$i64 takes an integer that fits in 64 signed bits, such as "9007199254740993"`
	s, f := r.decimal(usage)
	if f == nil && r.putInt(s) != nil {
		return invalid(usage)
	}
	return f
}

func (r *jsonReader) f64() *fault {
	const usage = `$f64 takes a number, "NaN", "Infinity" or "-Infinity"`
	if r.atNumber() {
		literal, _, f := r.number()
		if f != nil {
			return f
		}
		return r.putFloat(literal)
	}
	s, f := r.quoted(usage)
	if f != nil {
		return f
	}
	switch string(s) {
	case "NaN":
		r.put(cborhead.OfFloat(math.NaN()))
	case "Infinity":
		r.put(cborhead.OfFloat(math.Inf(1)))
	case "-Infinity":
		r.put(cborhead.OfFloat(math.Inf(-1)))
	default:
		return invalid(usage)
	}
	return nil
}

func (r *jsonReader) link() *fault {
	const (
		usage  = `$cid takes a CID as a string, such as "bafkrei…"`
		maxLen = 128 // decoding base58 takes quadratic time
	)
	s, f := r.quoted(usage)
	if f != nil {
		return f
	}
	if len(s) > maxLen {
		return invalid(usage)
	}
	c, err := cid.Decode(string(s))
	if err != nil {
		return invalid(usage)
	}
	out, f := appendLink(r.out, c)
	if f == nil {
		r.out = out
	}
	return f
}

// after consumes c and reads a value, or fails with usage if c is not next.
func (r *jsonReader) after(c byte, depth int, usage string) *fault {
	if !r.take(c) || r.peek() == ']' {
		return invalid(usage)
	}
	return r.value(depth)
}

func (r *jsonReader) pairs(depth int) *fault {
	const usage = "$map takes an array of [key, value] pairs"
	if depth == maxDepth {
		return tooDeep()
	}
	if !r.take('[') {
		return invalid(usage)
	}
	start := r.open()
	n, f := r.list(']', func(int) *fault {
		f := r.putEntry(
			func() *fault { return r.after('[', depth+1, usage) },
			func() *fault { return r.after(',', depth+1, usage) })
		if f == nil && !r.take(']') {
			return invalid(usage)
		}
		return f
	})
	if f != nil {
		return f
	}
	return r.closeMap(start, n)
}

func (r *jsonReader) tag(depth int) *fault {
	const usage = "$tag takes [number, value], with a whole number from 0 to 2^64-1"
	if !r.take('[') {
		return invalid(usage)
	}
	s, f := r.decimal(usage)
	if f != nil {
		return f
	}
	tag, err := strconv.ParseUint(string(s), 10, 64)
	if err != nil {
		return invalid(usage)
	}
	if tag == tagLink {
		return invalidf(`tag %d is written {"$cid": …}`, tag)
	}
	if known := shapeByTag(tag); known != nil {
		return invalidf("tag %d is written {%q: […]}", tag, known.name)
	}
	f = r.putForeignTag(tag, depth, func() *fault { return r.after(',', depth+1, usage) })
	if f == nil && !r.take(']') {
		return invalid(usage)
	}
	return f
}

func (r *jsonReader) components(s *shape) *fault {
	if !r.take('[') {
		return s.mismatch()
	}
	r.put(cborhead.Shortest(cborhead.Tag, s.tag))
	r.put(cborhead.Shortest(cborhead.Array, uint64(s.len)))
	n, f := r.list(']', func(i int) *fault {
		if i == s.len {
			return s.mismatch()
		}
		if f := r.component(s); f != nil {
			return f.atIndex(i)
		}
		return nil
	})
	if f == nil && n != s.len {
		return s.mismatch()
	}
	return f
}

// component reads one number of a tagged type: a literal, $i64 or $f64.
func (r *jsonReader) component(s *shape) *fault {
	if r.atNumber() {
		switch literal, whole, f := r.number(); {
		case f != nil:
			return f
		case !s.ints:
			return r.putFloat(literal)
		case whole:
			return r.putInt(literal)
		}
		return s.mismatch()
	}
	if !r.take('{') || r.peek() != '"' {
		return s.mismatch()
	}
	name, f := r.string()
	if f != nil {
		return f
	}
	if string(name) != "$i64" && (s.ints || string(name) != "$f64") {
		return s.mismatch()
	}
	start := len(r.out)
	if f := r.special(name, 0); f != nil || s.ints {
		return f
	}
	r.out = cborhead.OfFloat(cborhead.Read(r.out[start:]).Float()).Append(r.out[:start])
	return nil
}
