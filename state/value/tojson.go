package value

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/worldnode/worldnode/state/cborhead"
)

// maxExactInt is the largest integer that readers who keep every JSON number in
// a double are given as a number.
const maxExactInt = 1 << 53

// AppendJSON appends v to dst as compact JSON, from which [FromJSON] makes the
// same bytes again. A nil Value gives null. Bytes that fail [Check] give
// {"$invalid": reason}, which FromJSON refuses.
func (v Value) AppendJSON(dst []byte) []byte {
	if v == nil {
		return append(dst, "null"...)
	}
	if err := Check(v); err != nil {
		dst = appendEscaped(append(dst, `{"$invalid":"`...), []byte(err.Error()))
		return append(dst, `"}`...)
	}
	dst, _ = appendItem(dst, v)
	return dst
}

// appendItem appends the first item of b, which has passed Check, and returns
// what follows it.
func appendItem(dst, b []byte) (out, rest []byte) {
	h := cborhead.Read(b)
	b = b[h.Size:]
	switch h.Major() {
	case cborhead.Uint, cborhead.Negative:
		n := h.Int()
		if -maxExactInt <= n && n <= maxExactInt {
			return strconv.AppendInt(dst, n, 10), b
		}
		return append(strconv.AppendInt(append(dst, `{"$i64":"`...), n, 10), `"}`...), b
	case cborhead.Bytes:
		dst = base64.StdEncoding.AppendEncode(append(dst, `{"$bytes":"`...), b[:h.Arg])
		return append(dst, `"}`...), b[h.Arg:]
	case cborhead.Text:
		return append(appendEscaped(append(dst, '"'), b[:h.Arg]), '"'), b[h.Arg:]
	case cborhead.Array:
		return appendArray(dst, b, h.Arg)
	case cborhead.Map:
		if textKeys(b, h.Arg) {
			return appendObject(dst, b, h.Arg)
		}
		return appendPairs(dst, b, h.Arg)
	case cborhead.Tag:
		return appendTag(dst, b, h.Arg)
	}
	switch h.Code {
	case cborhead.False:
		return append(dst, "false"...), b
	case cborhead.True:
		return append(dst, "true"...), b
	case cborhead.Null:
		return append(dst, "null"...), b
	}
	return appendFloat(dst, h.Float()), b
}

func appendArray(dst, b []byte, n uint64) (out, rest []byte) {
	dst = append(dst, '[')
	for i := range n {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, b = appendItem(dst, b)
	}
	return append(dst, ']'), b
}

func appendObject(dst, b []byte, n uint64) (out, rest []byte) {
	dst = append(dst, '{')
	for i := range n {
		if i > 0 {
			dst = append(dst, ',')
		}
		h := cborhead.Read(b)
		key := b[h.Size:][:h.Arg]
		dst = append(dst, '"')
		if n == 1 && len(key) > 0 && key[0] == '$' {
			dst = append(dst, '$')
		}
		dst = append(appendEscaped(dst, key), '"', ':')
		dst, b = appendItem(dst, b[h.Size+len(key):])
	}
	return append(dst, '}'), b
}

func appendPairs(dst, b []byte, n uint64) (out, rest []byte) {
	dst = append(dst, `{"$map":[`...)
	for i := range n {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, b = appendArray(dst, b, 2)
	}
	return append(dst, "]}"...), b
}

func appendTag(dst, b []byte, tag uint64) (out, rest []byte) {
	if s := shapeByTag(tag); s != nil {
		dst = append(append(append(dst, `{"`...), s.name...), `":`...)
		dst, b = appendItem(dst, b)
		return append(dst, '}'), b
	}
	if tag == tagLink {
		link, rest := readLink(b)
		return append(append(append(dst, `{"$cid":"`...), link.String()...), `"}`...), rest
	}
	dst = append(dst, `{"$tag":[`...)
	if tag <= maxExactInt {
		dst = strconv.AppendUint(dst, tag, 10)
	} else {
		dst = append(strconv.AppendUint(append(dst, '"'), tag, 10), '"')
	}
	dst, b = appendItem(append(dst, ','), b)
	return append(dst, "]}"...), b
}

// appendFloat appends the fewest digits that give f back, never in a form that
// reads as an integer.
func appendFloat(dst []byte, f float64) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `{"$f64":"NaN"}`...)
	case math.IsInf(f, 1):
		return append(dst, `{"$f64":"Infinity"}`...)
	case math.IsInf(f, -1):
		return append(dst, `{"$f64":"-Infinity"}`...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendEscaped appends the inside of a JSON string. Beyond what JSON demands it
// escapes DEL and the C1 controls, so the result is safe to print on a terminal.
func appendEscaped(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		c1 := c == 0xc2 && i+1 < len(s) && s[i+1] < 0xa0
		if c >= ' ' && c != '"' && c != '\\' && c != 0x7f && !c1 {
			continue
		}
		dst = append(dst, s[start:i]...)
		if c1 {
			i++
			c = s[i]
		}
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, s[start:]...)
}

// textKeys reports whether the n checked map entries that start b all have text keys.
func textKeys(b []byte, n uint64) bool {
	for ; n > 0; n-- {
		if b[0]&0xe0 != cborhead.Text {
			return false
		}
		if n > 1 {
			b = cborhead.Skip(cborhead.Skip(b))
		}
	}
	return true
}
