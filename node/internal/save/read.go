package save

import (
	"bytes"
	"cmp"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/state/blob"
)

// All yields every value in the order of Compare. An error comes last.
func (f *File) All() iter.Seq2[Value, error] {
	all := span{from: f.end}
	for _, s := range f.maps {
		all = span{min(all.from, s.from), max(all.to, s.to)}
	}
	return f.within(all)
}

// InMap is All for one map, or with "" for the room-wide keys.
func (f *File) InMap(mapID string) iter.Seq2[Value, error] { return f.within(f.maps[mapID]) }

// HasMap reports whether InMap would yield anything.
func (f *File) HasMap(mapID string) bool { return f.maps[mapID] != span{} }

func (f *File) within(where span) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		s, err := f.open(where)
		for content := new(bytes.Buffer); err == nil && s.at < s.end; {
			var values []Value
			values, err = nextValues(s, content)
			for _, v := range values {
				if !yield(v, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Value{}, f.failure(err))
		}
	}
}

// nextValues returns none for a section of another kind.
func nextValues(s *sections, content *bytes.Buffer) ([]Value, error) {
	kind, err := s.next()
	if err != nil || kind != kindValues && kind != kindEnding {
		return nil, err
	}
	if err := s.content(content); err != nil {
		return nil, err
	}
	return decodeValues(kind, content.Bytes())
}

// BlobIDs returns the save's blobs, in the order in which they lie.
func (f *File) BlobIDs() []blob.ID {
	return slices.SortedFunc(maps.Keys(f.blobs), func(a, b blob.ID) int { return cmp.Compare(f.blobs[a].at, f.blobs[b].at) })
}

// BlobSize returns a blob's size, and whether the save has it.
func (f *File) BlobSize(id blob.ID) (int64, bool) {
	b, held := f.blobs[id]
	return b.size, held
}

// Blob returns the bytes of a blob that the save has.
func (f *File) Blob(id blob.ID) io.Reader {
	r := &blobReader{file: f, left: f.blobs[id].size}
	r.sections, r.err = f.open(span{f.blobs[id].at, f.end})
	return r
}

type blobReader struct {
	file     *File
	sections *sections
	piece    bytes.Buffer
	left     int64 // beyond piece
	err      error
}

func (r *blobReader) Read(p []byte) (int, error) {
	for r.err == nil && r.piece.Len() == 0 && r.left > 0 {
		if _, r.err = r.sections.next(); r.err == nil {
			r.err = r.sections.content(&r.piece)
		}
		r.piece.Next(pieceHeadSize)
		r.left -= int64(r.piece.Len())
	}
	if r.err != nil {
		return 0, r.file.failure(r.err)
	}
	return r.piece.Read(p)
}
