package save

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/value"
)

// maxLine fits the JSON of any value, and any table.
const maxLine = 8 << 20

// isExport reports whether a file starts like JSON.
func isExport(file io.ReaderAt) bool {
	start, _ := io.ReadAll(textfile.NewReader(io.NewSectionReader(file, 0, 4<<10))) // reading it in earnest meets any error again
	start = bytes.TrimSpace(start)
	return len(start) > 0 && (start[0] == '{' || start[0] == '[')
}

// lines reads an export.
type lines struct {
	scanner *bufio.Scanner
	number  int // of the latest
	writer  struct {
		text   string
		member roles.Member
	}
}

func newLines(r io.Reader) *lines {
	scanner := bufio.NewScanner(textfile.NewReader(r))
	scanner.Buffer(make([]byte, 64<<10), maxLine)
	return &lines{scanner: scanner}
}

// fault is an error about the latest line.
func (s *lines) fault(format string, args ...any) error {
	return roles.Invalid.Errorf("line %d: %w", s.number, fmt.Errorf(format, args...))
}

// next returns the next line that is not blank, or io.EOF.
func (s *lines) next() (l line, err error) {
	for s.number++; s.scanner.Scan(); s.number++ {
		if text := bytes.TrimSpace(s.scanner.Bytes()); len(text) > 0 {
			return s.decode(text)
		}
	}
	switch err := s.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return l, roles.TooLarge.Errorf("line %d has more than %d MiB, which is the limit; give each record a line of its own", s.number, maxLine>>20)
	case err != nil:
		return l, err
	}
	return l, io.EOF
}

func (s *lines) decode(text []byte) (l line, err error) {
	if !utf8.Valid(text) {
		return l, s.fault("it is not UTF-8 text; save the file as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&l)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case l.Format > Format: // whose fields need not be known
		return l, newer(l.Format)
	case text[0] != '{' || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && decoder.InputOffset() < int64(len(text)):
		return l, s.fault("it is not one whole JSON object; the file is cut short, or was not written an object to a line, as jq -c does")
	case isMistyped:
		return l, s.fault("%q cannot be this %.40s", mistyped.Field, mistyped.Value)
	case err != nil:
		return l, s.fault("%.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	l.Type = strings.ToLower(strings.TrimSpace(l.Type))
	return l, nil
}

// header reads the first line.
func (s *lines) header() (h Header, err error) {
	l, err := s.next()
	if err != nil {
		return h, err
	}
	if l.Type != lineRoom || l.Format < 1 {
		return h, s.fault(`an export starts with {"type":"room","format":%d}`, plainFormat)
	}
	h.Name = strings.TrimSpace(l.Name)
	h.Saver, err = s.member(l.Saver)
	if err == nil {
		err = roles.CheckName(h.Name)
	}
	if err == nil && l.Room != "" {
		h.Room, err = roles.ParseID(l.Room)
	}
	if err == nil && l.Time != "" {
		h.Time, err = parseTime(l.Time)
	}
	if err == nil && l.Routes != "" {
		if h.Table, err = routes.Parse([]byte(l.Routes)); err != nil {
			err = fmt.Errorf("within its routes: %w", err)
		}
	}
	if err != nil {
		return h, s.fault("%w", err)
	}
	return h, nil
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf("the time %.40q is not written like 2026-01-31T18:00:00Z", text)
	}
	return t, nil
}

// member reads an id, or "". Neighbouring lines tend to have the same one.
func (s *lines) member(text string) (m roles.Member, err error) {
	if text == s.writer.text {
		return s.writer.member, nil
	}
	if text != "" {
		m, err = roles.ParseMember(text)
	}
	if err == nil {
		s.writer.text, s.writer.member = text, m
	}
	return m, err
}

// value checks the latest line, which holds one.
func (s *lines) value(l line, h Header) (v Value, err error) {
	v = Value{Map: l.Map, Key: l.Key}
	if err = v.checkPlace(); err == nil && l.Value == nil {
		err = fmt.Errorf("%.80q has no value; to leave a key out, delete its line", l.Key)
	}
	if err == nil {
		v.Value, err = value.FromJSON(l.Value)
	}
	if err == nil {
		v.Writer, err = s.member(l.Writer)
	}
	if err == nil && l.Expires != "" {
		var end time.Time
		end, err = parseTime(l.Expires)
		v.Expires = max(end.UnixMicro(), 1) // 0 would be no end
	}
	if err == nil && h.Table != nil && !l.Hidden {
		owner := roles.Writer{Role: routes.Owner}
		_, err = roles.Policy{Table: h.Table}.Gate(owner, v.Map, v.Key, routes.Durable)
	}
	if err != nil {
		return v, s.fault("%w", err)
	}
	return v, nil
}
