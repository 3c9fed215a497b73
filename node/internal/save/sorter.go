package save

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"slices"
)

// runSize is how many bytes of values are sorted in memory.
const runSize = 16 << 20

// numbered is a value, and the line of the export that it came from.
type numbered struct {
	Line  int
	Value Value
}

func compareNumbered(a, b numbered) int { return Compare(a.Value, b.Value) }

// sorter is an external merge sort: it puts any number of values in order, through sorted runs on disk.
type sorter struct {
	scratch string
	limit   int

	held  []numbered
	size  int
	spool *Draft // nil until the first run
	runs  []span
}

func (s *sorter) add(v numbered) error {
	const overhead = 128
	s.held, s.size = append(s.held, v), s.size+len(v.Value.Map)+len(v.Value.Key)+len(v.Value.Value)+overhead
	if s.size < s.limit {
		return nil
	}
	return s.spill()
}

func (s *sorter) spill() (err error) {
	if s.spool == nil {
		if s.spool, err = NewDraft(s.scratch); err != nil {
			return err
		}
	}
	slices.SortFunc(s.held, compareNumbered)
	from, buffered := s.spool.size, bufio.NewWriterSize(s.spool, 64<<10)
	encoder := gob.NewEncoder(buffered)
	for i := range s.held {
		if err := encoder.Encode(&s.held[i]); err != nil {
			return err
		}
	}
	err = buffered.Flush()
	clear(s.held)
	s.runs, s.held, s.size = append(s.runs, span{from, s.spool.size}), s.held[:0], 0
	return err
}

// run is a sorted source of values, and its next one.
type run struct {
	next numbered
	read func(*numbered) error // io.EOF after its last
}

// each visits all that was added, in order.
func (s *sorter) each(visit func(numbered) error) error {
	var queue []*run // by their next value
	advance := func(r *run) error {
		r.next = numbered{}
		if err := r.read(&r.next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(queue, r, func(a, b *run) int { return compareNumbered(a.next, b.next) })
		queue = slices.Insert(queue, at, r)
		return nil
	}
	slices.SortFunc(s.held, compareNumbered)
	err := advance(&run{read: func(v *numbered) error {
		if len(s.held) == 0 {
			return io.EOF
		}
		*v, s.held = s.held[0], s.held[1:]
		return nil
	}})
	for _, where := range s.runs {
		decoder := gob.NewDecoder(io.NewSectionReader(s.spool.file, where.from, where.to-where.from))
		err = errors.Join(err, advance(&run{read: func(v *numbered) error { return decoder.Decode(v) }}))
	}
	for err == nil && len(queue) > 0 {
		first := queue[0]
		queue = slices.Delete(queue, 0, 1)
		if err = visit(first.next); err == nil {
			err = advance(first)
		}
	}
	return err
}

func (s *sorter) close() error {
	if s.spool == nil {
		return nil
	}
	return s.spool.Discard()
}
