package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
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
	for i := 0; i < len(text); i++ {
		if i >= look {
			if look = i + readStep; j.Err() != nil {
				return nil, j.Err()
			}
		}
		switch c := text[i]; c {
		case '"':
			start := i + 1
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			last = text[start:min(i, len(text))]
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
			if last = nil; len(counted) > 0 && counted[len(counted)-1] {
				items++
			}
		}
	}
	if items > MaxItems {
		return nil, roles.TooLarge.Errorf("its arrays hold more than %d items; split it into several maps", MaxItems)
	}
	return doc, nil
}

// Has reports whether the outermost object has any of the keys.
func (d *JSON) Has(keys ...string) bool {
	for _, key := range keys {
		if d.keys[key] {
			return true
		}
	}
	return false
}

// Decode stores the text in what into points at.
func (d *JSON) Decode(into any) error {
	decoder := json.NewDecoder(d.job.Parsing(d.text))
	err := decoder.Decode(into)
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

// Plain decodes a custom property. A whole number becomes an integer, and no
// key is special.
func Plain(raw []byte) (any, error) {
	if len(raw) > 16*value.MaxSize {
		return nil, roles.TooLarge.Errorf("a property has %d bytes; all of one owner's must fit in %d KiB", len(raw), value.MaxSize>>10)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var x any
	if err := decoder.Decode(&x); err != nil {
		return nil, err
	}
	return withNumbers(x), nil
}

func withNumbers(x any) any {
	switch x := x.(type) {
	case json.Number:
		if n, err := x.Int64(); err == nil {
			return n
		}
		f, _ := x.Float64() // infinite, when out of range
		return f
	case []any:
		for i := range x {
			x[i] = withNumbers(x[i])
		}
	case map[string]any:
		for key := range x {
			x[key] = withNumbers(x[key])
		}
	}
	return x
}

// Properties returns custom properties as a value, which is nil if there are none.
func Properties(properties map[string]any) (value.Value, error) {
	if len(properties) == 0 {
		return nil, nil
	}
	v, err := value.From(properties)
	if errors.Is(err, value.ErrTooLarge) {
		return nil, roles.TooLarge.Errorf("its properties do not fit in %d KiB", value.MaxSize>>10)
	} else if err != nil {
		return nil, fmt.Errorf("its properties: %s", Printable(err))
	}
	return v, nil
}
