package wire

import (
	"slices"
	"strconv"

	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// Object builds a map of at most 23 members out of parts that may be encoded
// already, so that their size is known and nothing is encoded twice.
type Object struct {
	enc     Encoding
	buf     []byte
	start   int
	members byte
}

// Object starts a map at the end of dst.
func (e Encoding) Object(dst []byte) *Object {
	return &Object{enc: e, buf: append(dst, '{'), start: len(dst)}
}

// Message starts a JSON-RPC message with room for about size bytes of content.
func (e Encoding) Message(size int) *Object {
	return e.MessageIn(nil, size)
}

// MessageIn is Message in a buffer, unless that is too small.
func (e Encoding) MessageIn(buffer []byte, size int) *Object {
	return e.Object(slices.Grow(buffer[:0], size+80)).Text("jsonrpc", "2.0")
}

// End returns dst with the finished map.
func (o *Object) End() []byte {
	if o.enc == JSON {
		return append(o.buf, '}')
	}
	o.buf[o.start] = cborhead.Map | o.members
	return o.buf
}

func (o *Object) name(name string) []byte {
	o.members++
	if o.enc == CBOR {
		return o.enc.appendText(o.buf, name)
	}
	if o.members > 1 {
		o.buf = append(o.buf, ',')
	}
	return append(appendJSONText(o.buf, name), ':')
}

// Raw adds a member that is encoded already. Nil is null.
func (o *Object) Raw(name string, encoded []byte) *Object {
	if encoded == nil {
		return o.Value(name, value.Value{cborhead.Null})
	}
	o.buf = append(o.name(name), encoded...)
	return o
}

// Text adds a member that is text, which must be valid UTF-8.
func (o *Object) Text(name, text string) *Object {
	o.buf = o.enc.appendText(o.name(name), text)
	return o
}

// Uint adds a member that is an integer.
func (o *Object) Uint(name string, n uint64) *Object {
	if o.enc == CBOR {
		o.buf = cborhead.Shortest(cborhead.Uint, n).Append(o.name(name))
	} else {
		o.buf = strconv.AppendUint(o.name(name), n, 10)
	}
	return o
}

// Flag adds a member that is true, or nothing if set is false.
func (o *Object) Flag(name string, set bool) *Object {
	if set {
		o.Value(name, value.Value{cborhead.True})
	}
	return o
}

// Value adds a member that is a value.
func (o *Object) Value(name string, v value.Value) *Object {
	o.buf = o.enc.appendValue(o.name(name), v)
	return o
}

// Nest adds a member that is a map, which fill writes in place and ends.
func (o *Object) Nest(name string, fill func(Object) []byte) *Object {
	o.buf = fill(*o.enc.Object(o.name(name)))
	return o
}

// Array adds a member that is an array of encoded elements.
func (o *Object) Array(name string, elements [][]byte) *Object {
	if o.enc == CBOR {
		o.buf = cborhead.Shortest(cborhead.Array, uint64(len(elements))).Append(o.name(name))
	} else {
		o.buf = append(o.name(name), '[')
	}
	for i, element := range elements {
		if i > 0 && o.enc == JSON {
			o.buf = append(o.buf, ',')
		}
		o.buf = append(o.buf, element...)
	}
	if o.enc == JSON {
		o.buf = append(o.buf, ']')
	}
	return o
}

func (e Encoding) appendText(dst []byte, text string) []byte {
	if e == CBOR {
		return append(cborhead.Shortest(cborhead.Text, uint64(len(text))).Append(dst), text...)
	}
	return appendJSONText(dst, text)
}

func (e Encoding) appendValue(dst []byte, v value.Value) []byte {
	if e == CBOR {
		return append(dst, v...)
	}
	return v.AppendJSON(dst)
}
