package chunk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var (
	errCut   = errors.New("it ends early")
	errHeavy = errors.New("it would take too much memory")
)

// reader takes numbers and bytes off the front of data. After its first
// failure it gives zeros, so a caller need look at err only once.
type reader struct {
	data   []byte
	budget int // the weight that may still be allocated
	err    error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

// afford reports whether count things of this weight may be allocated.
func (r *reader) afford(count, weight int) bool {
	if count > r.budget/weight {
		r.fail(errHeavy)
	}
	if r.err != nil {
		return false
	}
	r.budget -= count * weight
	return true
}

func (r *reader) take(n int) (b []byte) {
	if n > len(r.data) {
		r.fail(errCut)
		return nil
	}
	b, r.data = r.data[:n], r.data[n:]
	return b
}

func (r *reader) uvarint(limit uint64) uint64 {
	x, n := binary.Uvarint(r.data)
	switch {
	case n == 0:
		r.fail(errCut)
	case n < 0 || x > limit:
		r.fail(fmt.Errorf("a number is above its limit of %d", limit))
	default:
		r.data = r.data[n:]
		return x
	}
	return 0
}

func (r *reader) uint(limit int) int { return int(r.uvarint(uint64(limit))) }

// count reads how many things follow, each of at least one byte.
func (r *reader) count() int {
	n := r.uint(math.MaxInt32)
	if n > len(r.data) {
		r.fail(errCut)
		return 0
	}
	return n
}

// bytes returns part of r's data, and charges for the copy that the caller makes.
func (r *reader) bytes() []byte {
	if b := r.take(r.count()); len(b) > 0 && r.afford(len(b), 1) {
		return b
	}
	return nil
}

func (r *reader) floats(into []float32) {
	b := r.take(4 * len(into))
	for i := range len(b) / 4 {
		into[i] = math.Float32frombits(binary.LittleEndian.Uint32(b[4*i:]))
	}
}

func (r *reader) float() float32 {
	var x [1]float32
	r.floats(x[:])
	return x[0]
}

// readList returns nil for an empty list.
func readList[T any](r *reader, weight int, read func(*T)) []T {
	n := r.count()
	if n == 0 || !r.afford(n, weight) {
		return nil
	}
	list := make([]T, n)
	for i := 0; i < n && r.err == nil; i++ {
		read(&list[i])
	}
	return list
}
