package value

import (
	"slices"
	"strconv"

	"github.com/worldnode/worldnode/state/jsonscan"
)

// A jsonReader turns JSON into CBOR as it reads.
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
	return invalid(jsonscan.Expected(r.in, r.pos, what).Error())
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
	if r.peek() != '"' {
		return nil, r.expected("a string")
	}
	text, next, err := jsonscan.String(r.in, r.pos, &r.scratch)
	if err != nil {
		return nil, invalid(err.Error())
	}
	r.pos = next
	return text, nil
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
	depth := 0
	r.scanned = len(r.in)
	for offset, token := range jsonscan.Tokens(r.in[start:]) {
		switch token[0] {
		case '{', '[':
			if depth < len(open) {
				open[depth] = int32(start + offset)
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
			r.scanned = start + offset
			return
		}
	}
}
