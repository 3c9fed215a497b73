package tiled

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const maxZstdWindow = 128 << 20 // what the highest level of compression needs

// patch is a rectangle of cells: a whole layer, or a chunk of an infinite one.
type patch struct {
	X, Y          int32
	Width, Height int
	Data          payload

	// Only an XML <data> has these.
	encoding, compression string
	chunks                []patch
}

// payload is a patch's cells, still encoded.
type payload struct {
	text   []byte
	quoted bool // it was a JSON string, and so is base64
}

func (p *payload) empty() bool { return len(bytes.TrimSpace(p.text)) == 0 }

func (p *payload) UnmarshalJSON(data []byte) error {
	if source.Opens(data, '[') {
		*p = payload{text: bytes.Clone(data[1 : len(data)-1])}
		return nil
	}
	var text string
	err := json.Unmarshal(data, &text)
	*p = payload{text: []byte(text), quoted: true}
	return err
}

// UnmarshalXML reads <data> or <chunk>. It rewrites <tile> elements as CSV.
func (p *patch) UnmarshalXML(d *xml.Decoder, start xml.StartElement) (err error) {
	number := func(name string) int {
		n, failure := strconv.ParseInt(cmp.Or(strings.TrimSpace(attribute(start, name)), "0"), 10, 32)
		err = cmp.Or(err, failure)
		return int(n)
	}
	p.X, p.Y, p.Width, p.Height = int32(number("x")), int32(number("y")), number("width"), number("height")
	p.encoding, p.compression = attribute(start, "encoding"), attribute(start, "compression")
	for err == nil {
		var token xml.Token
		switch token, err = d.Token(); t := token.(type) {
		case xml.CharData:
			p.Data.text = append(p.Data.text, t...)
		case xml.EndElement:
			return nil
		case xml.StartElement:
			if t.Name.Local == "chunk" {
				p.chunks = append(p.chunks, patch{})
				err = p.chunks[len(p.chunks)-1].UnmarshalXML(d, t)
				continue
			}
			if t.Name.Local == "tile" {
				p.Data.text = append(append(p.Data.text, cmp.Or(attribute(t, "gid"), "0")...), ',')
			}
			err = d.Skip()
		}
	}
	return err
}

// decoder reads patches. It keeps its buffers, since an infinite map has
// thousands of small ones.
type decoder struct {
	buffer [1 << 14]byte
	gzip   gzip.Reader
	zlib   io.ReadCloser
	zstd   *zstd.Decoder
}

func (d *decoder) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}

// each gives the gid of every cell in turn. It never unpacks more than the
// patch's size, so it holds no memory for what the file declares.
func (d *decoder) each(p *patch, encoding, compression string, visit func(gid uint32) error) error {
	want, got := p.Width*p.Height, 0
	counted := func(gid uint32) error {
		got++
		if got > want {
			return fmt.Errorf("it has more than the %d×%d tiles that it declares", p.Width, p.Height)
		}
		return visit(gid)
	}
	var err error
	switch encoding = strings.ToLower(encoding); {
	case p.Data.empty():
		return nil
	case encoding == "base64" || (encoding == "" && p.Data.quoted):
		err = d.unpack(p.Data.text, strings.ToLower(compression), counted)
	case encoding == "csv" || encoding == "":
		err = eachInCSV(p.Data.text, counted)
	default:
		err = fmt.Errorf("its encoding %.20q is not supported; save it as CSV or base64", encoding)
	}
	if err == nil && got < want {
		return fmt.Errorf("it has %d of the %d×%d tiles that it declares", got, p.Width, p.Height)
	}
	return err
}

func eachInCSV(text []byte, visit func(gid uint32) error) error {
	separates := func(c byte) bool { return c == ',' || c <= ' ' }
	for i := 0; i < len(text); i++ {
		if separates(text[i]) {
			continue
		}
		start, gid := i, uint64(0)
		for ; i < len(text) && !separates(text[i]); i++ {
			digit := text[i] - '0'
			if gid = 10*gid + uint64(digit); digit > 9 || gid > math.MaxUint32 {
				field, _, _ := bytes.Cut(text[start:], []byte(","))
				return fmt.Errorf("%.20q is not a tile's number", field)
			}
		}
		if err := visit(uint32(gid)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) unpack(text []byte, compression string, visit func(gid uint32) error) error {
	packed, err := source.Base64(text)
	if err != nil {
		return err
	}
	r, err := d.decompress(bytes.NewReader(packed), compression)
	held := 0
	for err == nil {
		var n int
		n, err = r.Read(d.buffer[held:])
		rest := d.buffer[:held+n]
		for ; len(rest) >= 4; rest = rest[4:] {
			if err := visit(binary.LittleEndian.Uint32(rest)); err != nil {
				return err
			}
		}
		held = copy(d.buffer[:], rest)
	}
	switch {
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("its %.20q data cannot be unpacked: %w", compression, err)
	case held > 0:
		return errors.New("its data ends in the middle of a tile")
	}
	return nil
}

func (d *decoder) decompress(packed *bytes.Reader, compression string) (r io.Reader, err error) {
	switch compression {
	case "":
		return packed, nil
	case "gzip":
		return &d.gzip, d.gzip.Reset(packed)
	case "zlib":
		if reused, ok := d.zlib.(zlib.Resetter); ok {
			return d.zlib, reused.Reset(packed, nil)
		}
		d.zlib, err = zlib.NewReader(packed)
		return d.zlib, err
	case "zstd":
		if d.zstd != nil {
			return d.zstd, d.zstd.Reset(packed)
		}
		d.zstd, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
		return d.zstd, err
	}
	return nil, errors.New("that compression is not supported; save it with gzip, zlib or zstd")
}
