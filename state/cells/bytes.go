package cells

import (
	"encoding/binary"

	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/value"
)

// format is the first byte of every value. A reader passes over a value that has another.
const format = 1

// writer builds a value's bytes.
type writer []byte

func (w *writer) uint(n uint64)   { *w = binary.AppendUvarint(*w, n) }
func (w *writer) series(s Series) { *w = binary.BigEndian.AppendUint64(*w, uint64(s)) }

func (w *writer) texts(list []string) {
	w.uint(uint64(len(list)))
	for _, text := range list {
		w.uint(uint64(len(text)))
		*w = append(*w, text...)
	}
}

// value returns the bytes behind the format, as a CBOR byte string.
func (w *writer) value() value.Value {
	v := cborhead.Shortest(cborhead.Bytes, uint64(1+len(*w))).Append(make([]byte, 0, len(*w)+6))
	return append(append(v, format), *w...)
}

// reader takes numbers and texts off the front of data. After its first
// failure it gives zeros, so a caller need look at failed only once.
type reader struct {
	data   []byte
	failed bool
}

// readerOf returns a reader of what writer.value wrapped.
func readerOf(v value.Value) (r reader) {
	head := cborhead.Read(v)
	r.data = v[head.Size:]
	r.require(head.Major() == cborhead.Bytes && r.take(1)[0] == format)
	return r
}

func (r *reader) require(holds bool) {
	if !holds {
		r.data, r.failed = nil, true
	}
}

func (r *reader) take(n int) (b []byte) {
	if n > len(r.data) {
		r.require(false)
		return make([]byte, n)
	}
	b, r.data = r.data[:n], r.data[n:]
	return b
}

func (r *reader) uint(limit uint64) uint64 {
	x, n := binary.Uvarint(r.data)
	if n <= 0 || x > limit {
		r.require(false)
		return 0
	}
	r.data = r.data[n:]
	return x
}

// count reads how many things follow, each of at least one byte.
func (r *reader) count(limit int) int { return int(r.uint(uint64(min(limit, len(r.data))))) }

func (r *reader) series() Series { return Series(binary.BigEndian.Uint64(r.take(8))) }

func (r *reader) texts(maxCount, maxSize int) []string {
	list := make([]string, r.count(maxCount))
	for i := range list {
		list[i] = string(r.take(r.count(maxSize)))
	}
	return list
}
