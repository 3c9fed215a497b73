package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/jsonscan"
)

const maxTopKeys = 256

// JSON is a text that is within MaxItems and MaxDepth.
type JSON struct {
	job  *Job
	text []byte
	keys map[string]bool // the first of those in the outermost object
}

// ScanJSON measures text without decoding it. Arrays under the key "data" are
// not counted, so they must be decoded as raw messages or not at all.
func (j *Job) ScanJSON(text []byte) (*JSON, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("its text is not UTF-8; save it as UTF-8")
	}
	doc := &JSON{job: j, text: text, keys: map[string]bool{}}
	var counted []bool // for each open bracket, whether its items count
	var last []byte    // the latest string
	items, look := 0, 0
	for i, token := range jsonscan.Tokens(text) {
		if i >= look {
			look = i + readStep
			if j.Err() != nil {
				return nil, j.Err()
			}
		}
		switch c := token[0]; c {
		case '"':
			last = jsonscan.Unquoted(token)
		case ':':
			if len(counted) == 1 && len(doc.keys) < maxTopKeys {
				doc.keys[string(last)] = true
			}
		case '{', '[':
			if counted = append(counted, c == '[' && string(last) != "data"); len(counted) > MaxDepth {
				return nil, roles.TooLarge.Errorf("it nests more than %d levels deep", MaxDepth)
			}
			last = nil
		case '}', ']':
			counted = counted[:max(len(counted)-1, 0)]
		case ',':
			last = nil
			if len(counted) > 0 && counted[len(counted)-1] {
				items++
			}
		}
	}
	if items > MaxItems {
		return nil, roles.TooLarge.Errorf("its arrays hold more than %d items; split it into several maps", MaxItems)
	}
	return doc, nil
}

// withIntegers respells each whole number, such as 1.0 or 1e2, as an integer.
func withIntegers(text []byte) []byte {
	out, end := make([]byte, 0, len(text)), 0
	for start, token := range jsonscan.Tokens(text) {
		between := text[end:start] // a number, a word or nothing, and white space
		if number := bytes.TrimSpace(between); len(number) > 2 && bytes.ContainsAny(number, ".eE") {
			if x, err := strconv.ParseFloat(string(number), 64); err == nil && x == math.Trunc(x) && math.Abs(x) <= math.MaxUint32 {
				between = bytes.Replace(between, number, strconv.AppendInt(nil, int64(x), 10), 1)
			}
		}
		out, end = append(append(out, between...), token...), start+len(token)
	}
	return append(out, text[end:]...)
}

// Has reports whether the outermost object has any of the keys.
func (d *JSON) Has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return d.keys[key] })
}

// Decode stores the text in what into points at.
func (d *JSON) Decode(into any) error {
	decoder := json.NewDecoder(d.job.Parsing(d.text))
	err := decoder.Decode(into)
	// glTF allows 1.0 for an integer and some engines write it, but encoding/json refuses it.
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasPrefix(mismatch.Value, "number ") {
		reflect.ValueOf(into).Elem().SetZero()
		d.text = withIntegers(d.text)
		decoder = json.NewDecoder(d.job.Parsing(d.text))
		err = decoder.Decode(into)
	}
	if d.job.Err() != nil {
		return d.job.Err()
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(d.text[:min(syntax.Offset, int64(len(d.text)))], []byte("\n"))
		return fmt.Errorf("its JSON is damaged on line %d: %s", line, Printable(err))
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%.100q cannot hold this %.40s", mismatch.Field, mismatch.Value)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its JSON ends early; the file is cut short")
	} else if err == nil && len(bytes.Trim(d.text[decoder.InputOffset():], " \t\r\n\x00")) > 0 {
		return errors.New("something follows the end of its JSON")
	}
	return err
}
