package value

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// A jsonReader turns JSON into CBOR as it reads. The standard decoder cannot
// serve: it replaces bad UTF-8 and lone surrogates without a word.
type jsonReader struct {
	*builder
	in      []byte
	pos     int
	scanned int // hasOneKey has looked at everything from its first object to here
}

// peek skips white space and returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for ; r.pos < len(r.in); r.pos++ {
		if c := r.in[r.pos]; c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
			return c
		}
	}
	return 0
}

// take consumes c, which is not 0, if it comes next after white space.
func (r *jsonReader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.pos++
	return true
}

func (r *jsonReader) expect(c byte) *fault {
	if r.take(c) {
		return nil
	}
	return r.expected(strconv.QuoteRune(rune(c)))
}

func (r *jsonReader) expected(what string) *fault {
	if r.pos >= len(r.in) {
		return invalidf("expected %s, but the JSON ends", what)
	}
	_, size := utf8.DecodeRune(r.in[r.pos:])
	return invalidf("expected %s at byte %d of the JSON, found %q", what, r.pos, r.in[r.pos:r.pos+size])
}

// list reads members up to the closing bracket, calling member with the index
// of each, and returns how many there were.
func (r *jsonReader) list(closer byte, member func(int) *fault) (int, *fault) {
	if r.take(closer) {
		return 0, nil
	}
	for n := 0; ; n++ {
		if f := member(n); f != nil {
			return 0, f
		}
		if r.take(closer) {
			return n + 1, nil
		}
		if !r.take(',') {
			return 0, r.expected("',' or " + strconv.QuoteRune(rune(closer)))
		}
	}
}

// string reads a string. The result may be in scratch.
func (r *jsonReader) string() ([]byte, *fault) {
	if !r.take('"') {
		return nil, r.expected("a string")
	}
	r.scratch = r.scratch[:0]
	for {
		start, end := r.pos, r.pos
		var bits byte
		for ; end < len(r.in) && r.in[end] >= ' ' && r.in[end] != '"' && r.in[end] != '\\'; end++ {
			bits |= r.in[end]
		}
		run := r.in[start:end]
		r.pos = end
		switch {
		case bits >= utf8.RuneSelf && !utf8.Valid(run):
			return nil, notUTF8()
		case end == len(r.in) || r.in[end] < ' ':
			return nil, r.expected("a closing quote or an escape")
		case r.in[end] == '"' && len(r.scratch) == 0:
			r.pos++
			return run, nil
		}
		r.scratch = append(r.scratch, run...)
		r.pos++
		if r.in[end] == '"' {
			return r.scratch, nil
		}
		c, f := r.escape()
		if f != nil {
			return nil, f
		}
		r.scratch = utf8.AppendRune(r.scratch, c)
	}
}

// escape reads what follows a backslash.
func (r *jsonReader) escape() (rune, *fault) {
	if r.pos < len(r.in) {
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), r.in[r.pos]); i >= 0 {
			r.pos++
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	c, ok := r.codeUnit("u")
	if !ok {
		return 0, r.expected(`an escape such as \n or \u00e9`)
	}
	if !utf16.IsSurrogate(c) {
		return c, nil
	}
	low, _ := r.codeUnit(`\u`)
	if pair := utf16.DecodeRune(c, low); pair != utf8.RuneError {
		return pair, nil
	}
	return 0, invalidf(`\u%04x is half of a surrogate pair; send the whole character, or bytes`, c)
}

// codeUnit reads prefix and four hexadecimal digits.
func (r *jsonReader) codeUnit(prefix string) (rune, bool) {
	rest, ok := bytes.CutPrefix(r.in[r.pos:], []byte(prefix))
	if !ok || len(rest) < 4 {
		return 0, false
	}
	n, err := strconv.ParseUint(string(rest[:4]), 16, 16)
	if err != nil {
		return 0, false
	}
	r.pos += len(prefix) + 4
	return rune(n), true
}

func (r *jsonReader) atNumber() bool {
	c := r.peek()
	return c == '-' || (c >= '0' && c <= '9')
}

// number reads a number, and reports whether it has neither fraction nor exponent.
func (r *jsonReader) number() (literal []byte, whole bool, f *fault) {
	if !r.atNumber() {
		return nil, false, r.expected("a number")
	}
	start := r.pos
	r.next('-', '-')
	ok := r.next('0', '0') || r.digits()
	wholeEnd := r.pos
	if ok && r.next('.', '.') {
		ok = r.digits()
	}
	if ok && r.next('e', 'E') {
		r.next('+', '-')
		ok = r.digits()
	}
	if !ok {
		return nil, false, r.expected("a digit")
	}
	return r.in[start:r.pos], r.pos == wholeEnd, nil
}

// next consumes the very next byte if it is a or b.
func (r *jsonReader) next(a, b byte) bool {
	if r.pos == len(r.in) || (r.in[r.pos] != a && r.in[r.pos] != b) {
		return false
	}
	r.pos++
	return true
}

func (r *jsonReader) digits() bool {
	start := r.pos
	for r.pos < len(r.in) && r.in[r.pos]-'0' <= 9 {
		r.pos++
	}
	return r.pos > start
}

// hasOneKey reports whether the object that opens at start has no second key,
// which decides how its first is read. Looking ahead sets a bit in commas for
// every bracket with a comma directly inside, so that nested objects do not look
// again. Errors are left for the reading itself to find.
func (r *jsonReader) hasOneKey(start int) bool {
	if len(r.commas) == 0 {
		words := len(r.in)/64 + 1
		r.commas = slices.Grow(r.commas, words)[:words]
		clear(r.commas)
	}
	if start >= r.scanned {
		r.markCommas(start)
	}
	return r.commas[start/64]&(1<<(start%64)) == 0
}

func (r *jsonReader) markCommas(start int) {
	// A level takes up to three brackets ($map), and so does a leaf ($v2 of $f64).
	var open [3*maxDepth + 3]int32
	depth, i := 0, start
	for ; i < len(r.in); i++ {
		switch r.in[i] {
		case '"':
			for i++; i < len(r.in) && r.in[i] != '"'; i++ {
				if r.in[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			if depth < len(open) {
				open[depth] = int32(i)
			}
			depth++
		case '}', ']':
			depth--
		case ',':
			if depth <= len(open) {
				at := open[depth-1]
				r.commas[at/64] |= 1 << (at % 64)
			}
		}
		if depth == 0 {
			break
		}
	}
	r.scanned = i
}
