package value

import (
	"bytes"
	"strconv"

	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/cborhead"
)

// FromJSON returns the value that b spells. A number is a double if it has a
// fraction or an exponent, and an integer if not. A leading byte order mark is
// ignored. The result shares no memory with b.
func FromJSON(b []byte) (Value, error) {
	if len(b) > maxInput {
		return nil, inputTooLarge(len(b), maxInput)
	}
	r := jsonReader{builder: newBuilder(), in: textfile.Decode(b)}
	f := r.value(0)
	if f == nil {
		r.peek() // passes white space
		if r.pos < len(r.in) {
			f = r.expected("nothing more")
		}
	}
	return r.finish(f)
}

// value reads one value, which lies inside depth levels.
func (r *jsonReader) value(depth int) *fault {
	if f := r.checkSize(); f != nil {
		return f
	}
	switch c := r.peek(); {
	case c == '"':
		return r.text()
	case c == '{':
		return r.object(depth)
	case c == '[':
		return r.array(depth)
	case r.atNumber():
		literal, whole, f := r.number()
		if f != nil {
			return f
		}
		if whole && string(literal) != "-0" { // only a double has a negative zero
			return r.putInt(literal)
		}
		return r.putFloat(literal)
	case r.word("true"):
		r.out = append(r.out, cborhead.True)
	case r.word("false"):
		r.out = append(r.out, cborhead.False)
	case r.word("null"):
		r.out = append(r.out, cborhead.Null)
	default:
		return r.expected("a value")
	}
	return nil
}

func (r *jsonReader) word(w string) bool {
	if !bytes.HasPrefix(r.in[r.pos:], []byte(w)) {
		return false
	}
	r.pos += len(w)
	return true
}

func (r *jsonReader) text() *fault {
	s, f := r.string()
	if f != nil {
		return f
	}
	return r.putString(cborhead.Text, s)
}

// putInt writes a whole number that has been read as literal.
func (r *jsonReader) putInt(literal []byte) *fault {
	n, err := strconv.ParseInt(string(literal), 10, 64)
	if err != nil {
		return outOfRange()
	}
	r.put(cborhead.OfInt(n))
	return nil
}

// putFloat writes the double nearest a number that has been read as literal.
func (r *jsonReader) putFloat(literal []byte) *fault {
	x, err := strconv.ParseFloat(string(literal), 64)
	if err != nil {
		return invalidf(`%s is too large for a double; infinity is {"$f64": "Infinity"}`, brief(string(literal)))
	}
	if x == 0 {
		if rest := bytes.TrimLeft(literal, "-0."); len(rest) > 0 && rest[0] <= '9' {
			return invalidf("%s is too small for a double, and would become zero", brief(string(literal)))
		}
	}
	r.put(cborhead.OfFloat(x))
	return nil
}

func (r *jsonReader) array(depth int) *fault {
	if depth == maxDepth {
		return tooDeep()
	}
	r.pos++
	start := r.open()
	n, f := r.list(']', func(i int) *fault {
		if f := r.value(depth + 1); f != nil {
			return f.atIndex(i)
		}
		return nil
	})
	if f == nil {
		r.close(start, cborhead.Array, n)
	}
	return f
}

func (r *jsonReader) object(depth int) *fault {
	brace := r.pos
	r.pos++
	var key []byte
	empty := r.peek() == '}'
	if !empty {
		var f *fault
		if key, f = r.string(); f != nil {
			return f.inKey()
		}
	}
	if len(key) > 0 && key[0] == '$' && r.hasOneKey(brace) {
		if len(key) == 1 || key[1] != '$' {
			return r.special(key, depth)
		}
		key = key[1:]
	}
	if depth == maxDepth {
		return tooDeep()
	}
	start, n := r.open(), 0
	putKey := func() *fault {
		if n == 0 {
			return r.putString(cborhead.Text, key)
		}
		return r.text()
	}
	putValue := func() *fault {
		if f := r.expect(':'); f != nil {
			return f
		}
		return r.value(depth + 1)
	}
	for more := !empty; more; more = r.take(',') {
		if f := r.putEntry(putKey, putValue); f != nil {
			return f
		}
		n++
	}
	if !r.take('}') {
		return r.expected("',' or '}'")
	}
	return r.closeMap(start, n)
}
