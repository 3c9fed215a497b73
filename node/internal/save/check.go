package save

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

// readEnds reads the header and the totals, and returns the sections after the header.
func (f *File) readEnds(size int64) (*sections, error) {
	s := &sections{file: f.content, end: size, sum: sha256.New()}
	start := make([]byte, min(size, startSize))
	if err := s.read(start); err != nil {
		return nil, err
	}
	switch {
	case !strings.HasPrefix(magic, string(start[:min(len(start), len(magic))])):
		return nil, roles.Invalid.Errorf("it is neither a save nor an export, or its start is damaged")
	case size < startSize:
		return nil, errCut
	}
	if format := int(binary.BigEndian.Uint16(start[len(magic):])); format > Format {
		return nil, newer(format)
	} else if format == 0 {
		return nil, damaged("it has no format")
	}

	end := make([]byte, endSize)
	if f.end = size - endSize; f.end < startSize {
		return nil, errCut
	}
	if n, err := f.content.ReadAt(end, f.end); n < len(end) {
		return nil, err
	}
	rest, marked := bytes.CutPrefix(end, []byte(endMark))
	if !marked {
		return nil, errCut
	}
	n, _ := binary.Decode(rest, binary.BigEndian, &f.Totals) // it is long enough
	f.sum, s.end = [32]byte(rest[n:]), f.end
	return s, f.readHeader(s)
}

func (f *File) readHeader(s *sections) error {
	var content bytes.Buffer
	kind, err := s.next()
	if err == nil {
		err = s.content(&content)
	}
	if err != nil {
		return err
	}
	var h wireHeader
	if kind != kindHeader || cbor.Unmarshal(content.Bytes(), &h) != nil || roles.CheckName(h.Name) != nil {
		return damaged("its header cannot be read")
	}
	f.Header = Header{Room: h.Room, Name: h.Name, Saver: h.Saver, Digest: h.Digest, Scheduled: h.Scheduled}
	if h.Time != 0 {
		f.Time = time.UnixMilli(h.Time)
	}
	if h.Table != nil {
		if f.Table, err = routes.Decode(h.Table); err != nil {
			return roles.Invalid.Errorf("its route table: %w", err)
		}
	}
	return nil
}

// checker goes through a file once, and notes where each map and blob lies.
type checker struct {
	*File
	values int64
	last   Value

	blob    blob.ID // the latest
	left    int64   // of its bytes
	blobSum hash.Hash
}

func (f *File) check(ctx context.Context, size int64, progress Progress) error {
	s, err := f.readEnds(size)
	if err != nil {
		return err
	}
	f.maps, f.blobs = map[string]span{}, map[blob.ID]placedBlob{}
	c := checker{File: f, blobSum: sha256.New()}
	for content := new(bytes.Buffer); s.at < s.end; {
		progress.Tell("checking", s.at, size)
		if err := errors.Join(ctx.Err(), c.section(s, content)); err != nil {
			return err
		}
	}
	if _, err := io.Copy(s.sum, io.NewSectionReader(f.content, f.end, endSize-sha256.Size)); err != nil {
		return err
	}
	switch {
	case [32]byte(s.sum.Sum(nil)) != f.sum:
		return damaged("it fails its checksum")
	case c.left > 0 || c.values != f.Values || int64(len(f.blobs)) != f.Blobs || f.Missing < 0:
		return damaged("it does not hold what its end says")
	}
	return nil
}

func (c *checker) section(s *sections, content *bytes.Buffer) error {
	from := s.at
	kind, err := s.next()
	switch {
	case err != nil:
		return err
	case kind != kindPiece && c.left > 0:
		return damaged("the blob %s is not whole", c.blob)
	case kind >= 'a' && kind <= 'z':
		return nil
	case kind != kindPiece && kind != kindValues && kind != kindEnding:
		return damaged("the section at byte %d is of no known kind", from)
	}
	if err := s.content(content); err != nil {
		return err
	}
	if kind == kindPiece {
		return c.piece(content.Bytes(), from)
	}
	values, err := decodeValues(kind, content.Bytes())
	if err != nil {
		return err
	}
	for _, v := range values {
		if Compare(c.last, v) >= 0 {
			return damaged("the key %.80q is out of order", v.Key)
		}
		c.last = v
	}
	c.values += int64(len(values))
	c.Lifetimes = c.Lifetimes || kind == kindEnding
	if earlier, seen := c.maps[c.last.Map]; seen {
		from = earlier.from
	} else if len(c.maps) > maxMaps {
		return errManyMaps
	}
	c.maps[c.last.Map] = span{from, s.at}
	return nil
}

func (c *checker) piece(content []byte, at int64) error {
	if len(content) < pieceHeadSize {
		return damaged("the section at byte %d names no blob", at)
	}
	id, size, data := blob.ID(content), int64(binary.BigEndian.Uint64(content[len(blob.ID{}):])), content[pieceHeadSize:]
	if c.left == 0 {
		if _, twice := c.blobs[id]; twice || size < 0 || size > blob.MaxSize {
			return damaged("the blob %s is too large, or is there twice", id)
		}
		if len(c.blobs) == MaxBlobs {
			return errManyBlobs
		}
		c.blob, c.left, c.blobs[id] = id, size, placedBlob{at, size}
		c.blobSum.Reset()
	}
	c.blobSum.Write(data)
	c.left -= int64(len(data))
	if id != c.blob || c.left < 0 || c.left == 0 && blob.ID(c.blobSum.Sum(nil)) != id {
		return damaged("the bytes of the blob %s do not match its CID", c.blob)
	}
	return nil
}

// decodeValues returns at least one value. They share no memory with content.
func decodeValues(kind byte, content []byte) ([]Value, error) {
	var ending wireEnding
	wire, into := &ending.Values, any(&ending.Values)
	if kind == kindEnding {
		into = &ending
	}
	if cbor.Unmarshal(content, into) != nil || len(wire.Values) == 0 || kind == kindEnding && len(ending.Expires) != len(wire.Values) {
		return nil, damaged("a section of values cannot be read")
	}
	values := make([]Value, len(wire.Values))
	for i, w := range wire.Values {
		v := Value{Map: wire.Map, Key: w.Key, Value: w.Value}
		if kind == kindEnding {
			v.Expires = ending.Expires[i]
		}
		if int64(w.Writer) >= int64(len(wire.Writers)) || v.Expires < 0 || v.Expires > lastEnd || v.checkPlace() != nil || value.Check(w.Value) != nil {
			return nil, damaged("the key %.80q or its value cannot be read", w.Key)
		}
		v.Writer = wire.Writers[w.Writer]
		values[i] = v
	}
	return values, nil
}
