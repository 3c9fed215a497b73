package save

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/flate"

	"github.com/worldnode/worldnode/state/blob"
)

// Writer writes a save. After an error it is of no more use.
type Writer struct {
	to       io.Writer // the file and sum
	sum      hash.Hash
	deflater *flate.Writer
	packed   bytes.Buffer
	piece    []byte

	values     wireValues // waiting for their section
	expires    []int64    // for each of them
	valuesSize int
	lifetimes  bool
	last       Value
	maps       int
	totals     Totals
}

// NewWriter starts a save.
func NewWriter(to io.Writer, h Header) (*Writer, error) {
	w := &Writer{sum: sha256.New(), lifetimes: h.Lifetimes}
	w.to = io.MultiWriter(to, w.sum)
	w.deflater, _ = flate.NewWriter(nil, 2) // the level is a valid one
	wire := wireHeader{Room: h.Room, Name: h.Name, Saver: h.Saver, Digest: h.Digest, Scheduled: h.Scheduled}
	if h.Table != nil {
		wire.Table = h.Table.Encode()
	}
	if !h.Time.IsZero() {
		wire.Time = h.Time.UnixMilli()
	}
	if _, err := w.to.Write(binary.BigEndian.AppendUint16([]byte(magic), uint16(h.format()))); err != nil {
		return nil, err
	}
	return w, w.encoded(kindHeader, wire)
}

func (w *Writer) encoded(kind byte, content any) error {
	raw, err := cbor.Marshal(content)
	if err != nil {
		return err
	}
	return w.section(kind, raw)
}

func (w *Writer) section(kind byte, content []byte) error {
	w.packed.Reset()
	w.packed.Write([]byte{0: kind, sectionHeadSize - 1: 0})
	w.deflater.Reset(&w.packed)
	_, err := w.deflater.Write(content)
	if err := errors.Join(err, w.deflater.Close()); err != nil {
		return err
	}
	raw := w.packed.Bytes()
	binary.BigEndian.PutUint32(raw[1:], uint32(len(raw)-sectionHeadSize))
	binary.BigEndian.PutUint32(raw[5:], crc32.ChecksumIEEE(raw[sectionHeadSize:]))
	_, err = w.to.Write(raw)
	return err
}

// Value adds a checked value, which must follow the last in the order of Compare.
func (w *Writer) Value(v Value) error {
	if Compare(w.last, v) >= 0 {
		return errors.New("a save's values were given out of order")
	}
	if v.Expires != 0 && !w.lifetimes {
		return errors.New("a value with a lifetime was given to a save that has none")
	}
	if v.Map != w.last.Map {
		w.maps++
		if w.maps > maxMaps {
			return errManyMaps
		}
	}
	if v.Map != w.last.Map || w.valuesSize >= sectionTarget {
		if err := w.flush(); err != nil {
			return err
		}
	}
	writer := slices.Index(w.values.Writers, v.Writer)
	if writer < 0 {
		writer, w.values.Writers, w.valuesSize = len(w.values.Writers), append(w.values.Writers, v.Writer), w.valuesSize+len(v.Writer)
	}
	const framing = 16
	w.values.Map, w.values.Values = v.Map, append(w.values.Values, wireValue{Key: v.Key, Writer: uint32(writer), Value: v.Value})
	w.valuesSize += len(v.Key) + len(v.Value) + framing
	if v.Expires != 0 {
		w.valuesSize += 8
	}
	w.expires, w.last = append(w.expires, min(v.Expires, lastEnd)), v
	w.totals.Values++
	return nil
}

func (w *Writer) flush() error {
	if w.valuesSize == 0 {
		return nil
	}
	var err error
	if slices.Max(w.expires) == 0 {
		err = w.encoded(kindValues, &w.values)
	} else {
		err = w.encoded(kindEnding, &wireEnding{Values: w.values, Expires: w.expires})
	}
	clear(w.values.Values)
	w.values, w.expires, w.valuesSize = wireValues{Values: w.values.Values[:0]}, w.expires[:0], 0
	return err
}

// Blob adds a blob that it has not been given before. It returns
// blob.ErrMismatch unless the first size bytes of content are that blob.
func (w *Writer) Blob(id blob.ID, size int64, content io.Reader) error {
	if err := w.flush(); err != nil {
		return err
	}
	w.totals.Blobs++
	if w.totals.Blobs > MaxBlobs {
		return errManyBlobs
	}
	sum := sha256.New()
	w.piece = slices.Grow(binary.BigEndian.AppendUint64(append(w.piece[:0], id[:]...), uint64(size)), sectionTarget)
	for left, first := size, true; left > 0 || first; left, first = left-sectionTarget, false {
		piece := w.piece[:pieceHeadSize+min(left, sectionTarget)]
		if _, err := io.ReadFull(io.TeeReader(content, sum), piece[pieceHeadSize:]); err != nil {
			return err
		}
		if err := w.section(kindPiece, piece); err != nil {
			return err
		}
	}
	if blob.ID(sum.Sum(nil)) != id {
		return blob.ErrMismatch
	}
	return nil
}

// End finishes the save, which lacks that many of the blobs that it links to.
func (w *Writer) End(missing int) (Totals, error) {
	w.totals.Missing = int64(missing)
	end, _ := binary.Append([]byte(endMark), binary.BigEndian, w.totals) // its size is fixed
	err := w.flush()
	if err == nil {
		_, err = w.to.Write(end)
	}
	if err == nil {
		_, err = w.to.Write(w.sum.Sum(nil))
	}
	return w.totals, err
}
