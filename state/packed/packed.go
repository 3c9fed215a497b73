// Package packed holds a long list in a form that costs the garbage collector nothing.
//
// A million structs with strings in them take the collector a second to mark, in which every goroutine
// that allocates must help, a game's write too. So the items are encoded, on pages that have no pointers.
package packed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// Pages double in size from minPage up to maxPage. An item that is larger has one of its own.
const minPage, maxPage = 1 << 10, 1 << 20

// List is items of type T, each with a key. T must come back from CBOR as it went in. The zero List is empty.
type List[T any] struct {
	pages [][]byte
	items []position
}

// position is where an item starts: the length of its key, the key, and its CBOR.
type position struct{ page, offset uint32 }

// Append adds an item at the end.
func (l *List[T]) Append(key string, item T) {
	body, err := cbor.Marshal(item)
	if err != nil {
		panic(err)
	}
	size, last := binary.MaxVarintLen32+len(key)+len(body), len(l.pages)-1
	if last < 0 || cap(l.pages[last])-len(l.pages[last]) < size {
		last++
		l.pages = append(l.pages, make([]byte, 0, max(size, min(minPage<<min(last, 16), maxPage))))
	}
	l.items = append(l.items, position{uint32(last), uint32(len(l.pages[last]))})
	l.pages[last] = append(append(binary.AppendUvarint(l.pages[last], uint64(len(key))), key...), body...)
}

// Len returns the number of items.
func (l *List[T]) Len() int { return len(l.items) }

// At returns a copy of an item.
func (l *List[T]) At(i int) (item T) {
	_, rest := l.split(l.items[i])
	if _, err := cbor.UnmarshalFirst(rest, &item); err != nil {
		panic(err)
	}
	return item
}

// Sort orders the items by key, and keeps one of each key.
func (l *List[T]) Sort() {
	slices.SortFunc(l.items, func(a, b position) int { return bytes.Compare(l.key(a), l.key(b)) })
	l.items = slices.CompactFunc(l.items, func(a, b position) bool { return bytes.Equal(l.key(a), l.key(b)) })
}

// Search finds a key in a list that is sorted.
func (l *List[T]) Search(key string) (i int, found bool) {
	return slices.BinarySearchFunc(l.items, []byte(key), func(p position, key []byte) int { return bytes.Compare(l.key(p), key) })
}

func (l *List[T]) key(p position) []byte {
	key, _ := l.split(p)
	return key
}

func (l *List[T]) split(p position) (key, rest []byte) {
	item := l.pages[p.page][p.offset:]
	size, start := binary.Uvarint(item)
	return item[start:][:size], item[start:][size:]
}
