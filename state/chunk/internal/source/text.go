package source

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes/textfile"
)

const (
	maxTextBytes = 512 << 20
	// MaxItems bounds a text's XML elements or JSON array items, tile data
	// aside. Each takes a few bytes to write and hundreds to hold.
	MaxItems = 1 << 22
	// MaxDepth bounds how deeply they nest.
	MaxDepth = 256
)

// Text returns data as UTF-8 if a byte order mark says how, and without the mark.
func Text(data []byte) ([]byte, error) {
	if len(data) > maxTextBytes {
		return nil, roles.TooLarge.Errorf("it has %d bytes of text and the limit is %d MiB; save it compressed, or as .glb", len(data), maxTextBytes>>20)
	}
	return textfile.Decode(data), nil
}

// Declared decodes the rest of a result of Text whose XML declaration names an encoding.
func Declared(encoding string, rest io.Reader) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "utf8", "utf-16", "utf-16le", "utf-16be", "us-ascii": // Text has turned UTF-16 into UTF-8
		return rest, nil
	case "iso-8859-1", "latin1", "windows-1252":
		return charmap.Windows1252.NewDecoder().Reader(rest), nil
	}
	return nil, errors.New("save it as UTF-8")
}

// LoadText returns a companion file's text, and accounts for what that decodes to.
func (j *Job) LoadText(path string) ([]byte, error) {
	data, err := j.Load(path)
	if err != nil {
		return nil, err
	}
	text, err := Text(data)
	return text, cmp.Or(err, j.Spend(8*len(text)))
}

// Opens reports whether c is the first thing in text.
func Opens(text []byte, c byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte{c})
}

// Parsing begins the stage "parsing", and returns a reader that ticks it.
func (j *Job) Parsing(text []byte) io.Reader {
	j.Begin("parsing", len(text))
	return &ticking{j, text}
}

type ticking struct {
	job  *Job
	rest []byte
}

func (t *ticking) Read(p []byte) (int, error) {
	if len(t.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), readStep)], t.rest)
	t.rest = t.rest[n:]
	return n, t.job.Tick(n)
}

// Base64 decodes text, whatever its spaces and padding. It overwrites text.
func Base64(text []byte) ([]byte, error) {
	text = slices.DeleteFunc(text, func(c byte) bool { return c <= ' ' || c == '=' })
	data, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil, fmt.Errorf("its base64 is damaged: %w", err)
	}
	return data, nil
}

// Printable makes a library's message, which may quote the file, safe and short
// enough for a terminal.
func Printable(err error) string {
	return strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}, fmt.Sprintf("%.200s", err))
}
