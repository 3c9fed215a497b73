package save

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/worldnode/worldnode/roles"
)

// A save is its magic, a two-byte format, sections, and an end. A section is
// its kind, the size and the CRC-32 of what is stored, and that: a DEFLATE
// stream, which cannot stand for much more than 1,000 times its size.
const (
	magic     = "\x89WNSAVE\r\n\x1a"
	startSize = int64(len(magic) + 2)

	kindHeader = 'H' // wireHeader; the first section, and only that
	kindValues = 'V' // wireValues
	kindEnding = 'E' // wireEnding; not in the plain format
	kindPiece  = 'B' // a blob's id and whole size, then its next bytes
	// A kind from 'a' to 'z' is skipped by a build that does not know it.

	sectionHeadSize = 1 + 4 + 4
	pieceHeadSize   = 32 + 8
	maxSection      = 1 << 20 // before and after decompression
	// sectionTarget is the size of a piece, and that at which a section of values ends.
	sectionTarget = 256 << 10

	// The end is this mark, the Totals, and the SHA-256 of every byte before it.
	endMark = "End\n"
	endSize = int64(len(endMark) + 3*8 + 32)
)

// wireHeader can grow: unknown fields are skipped.
type wireHeader struct {
	Room      roles.ID     `cbor:"1,keyasint,omitzero"`
	Name      string       `cbor:"2,keyasint,omitempty"`
	Time      int64        `cbor:"3,keyasint,omitempty"` // Unix milliseconds
	Saver     roles.Member `cbor:"4,keyasint,omitzero"`
	Table     []byte       `cbor:"5,keyasint,omitempty"`
	Digest    [16]byte     `cbor:"6,keyasint,omitzero"`
	Scheduled bool         `cbor:"7,keyasint,omitempty"`
}

type wireValues struct {
	_       struct{} `cbor:",toarray"`
	Map     string
	Writers []roles.Member
	Values  []wireValue
}

// wireEnding is values of which some have a lifetime.
type wireEnding struct {
	_       struct{} `cbor:",toarray"`
	Values  wireValues
	Expires []int64 // for each value
}

type wireValue struct {
	_      struct{} `cbor:",toarray"`
	Key    string
	Writer uint32 // an index into Writers
	Value  []byte
}

func damaged(format string, args ...any) error {
	return roles.Invalid.Errorf("it is damaged (%s); use another copy, or an earlier save", fmt.Sprintf(format, args...))
}

var errCut = roles.Invalid.Errorf("it is cut short; copy it again, or use an earlier save")

// sections reads those that lie between two offsets of a file.
type sections struct {
	file    io.ReaderAt
	at, end int64
	sum     hash.Hash // if set, it gets every byte read

	stored   []byte
	inflater io.ReadCloser
}

func (s *sections) read(into []byte) error {
	if int64(len(into)) > s.end-s.at {
		return damaged("a section runs past the end")
	}
	if n, err := s.file.ReadAt(into, s.at); errors.Is(err, io.EOF) && n < len(into) {
		return errCut
	} else if n < len(into) {
		return err
	}
	s.at += int64(len(into))
	if s.sum != nil {
		s.sum.Write(into)
	}
	return nil
}

// next reads a section, and returns its kind.
func (s *sections) next() (kind byte, err error) {
	var head [sectionHeadSize]byte
	start := s.at
	if err := s.read(head[:]); err != nil {
		return 0, err
	}
	size := int(binary.BigEndian.Uint32(head[1:]))
	if size < 0 || size > maxSection {
		return 0, damaged("the section at byte %d is too large", start)
	}
	if cap(s.stored) < size {
		s.stored = make([]byte, size)
	}
	s.stored = s.stored[:size]
	if err := s.read(s.stored); err != nil {
		return 0, err
	}
	if crc32.ChecksumIEEE(s.stored) != binary.BigEndian.Uint32(head[5:]) {
		return 0, damaged("the section at byte %d fails its checksum", start)
	}
	return head[0], nil
}

// content replaces what into holds with the last section's content.
func (s *sections) content(into *bytes.Buffer) error {
	if s.inflater == nil {
		s.inflater = flate.NewReader(bytes.NewReader(s.stored))
	} else if err := s.inflater.(flate.Resetter).Reset(bytes.NewReader(s.stored), nil); err != nil {
		return err
	}
	into.Reset()
	if size, err := into.ReadFrom(io.LimitReader(s.inflater, maxSection+1)); err != nil || size > maxSection {
		return damaged("the section before byte %d does not unpack to at most %d bytes", s.at, maxSection)
	}
	return nil
}
