package value

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/jsonscan"
)

// Every error from this package wraps one of these.
var (
	// ErrTooLarge means that the value, or the input that spells it, has too many bytes.
	ErrTooLarge = errors.New("value too large")
	// ErrInvalid means that the input is malformed, nested too deeply or not a value.
	ErrInvalid = errors.New("invalid value")
)

// A fault is an error on its way out of a walk, collecting its path as it goes.
// The path points into the walk's buffers, so call err before they are reused.
type fault struct {
	kind error
	what string
	path []step // innermost first
}

// A step leads to a map's entry if key is set, and to an array's element if not.
type step struct {
	key   Value
	index int
}

func invalid(what string) *fault { return &fault{kind: ErrInvalid, what: what} }

func invalidf(format string, args ...any) *fault { return invalid(fmt.Sprintf(format, args...)) }

func truncated() *fault { return invalid("the CBOR ends in the middle of an item") }

func notUTF8() *fault { return invalid(jsonscan.ErrNotUTF8.Error()) }

func tooDeep() *fault {
	return invalidf("nested more than %d levels deep; flatten it or split it over several keys", maxDepth)
}

func outOfRange() *fault {
	return invalid("an integer does not fit in 64 signed bits; send it as a double or as text")
}

func duplicate(key Value) *fault { return invalidf("the key %s appears twice", brief(key.String())) }

func tooLarge() *fault {
	return &fault{kind: ErrTooLarge, what: fmt.Sprintf(
		"it takes more than %d bytes to store; split it over several keys or store it as a blob", MaxSize)}
}

func inputTooLarge(n, limit int) error {
	return fmt.Errorf("%w: %d bytes of input, and the limit is %d; split it over several keys or store it as a blob",
		ErrTooLarge, n, limit)
}

func (f *fault) atIndex(i int) *fault {
	f.path = append(f.path, step{index: i})
	return f
}

func (f *fault) atKey(key Value) *fault {
	f.path = append(f.path, step{key: key})
	return f
}

func (f *fault) inKey() *fault {
	const prefix = "in a map key: "
	f.what, f.path = prefix+strings.TrimPrefix(f.what, prefix), nil
	return f
}

// err returns f as an error, or nil if f is nil.
func (f *fault) err() error {
	if f == nil {
		return nil
	}
	if len(f.path) == 0 {
		return fmt.Errorf("%w: %s", f.kind, f.what)
	}
	var path []byte
	for _, s := range slices.Backward(f.path) {
		if s.key != nil {
			path = fmt.Appendf(path, "[%s]", brief(s.key.String()))
		} else {
			path = fmt.Appendf(path, "[%d]", s.index)
		}
	}
	return fmt.Errorf("%w at %s: %s", f.kind, path, f.what)
}

// brief shortens a piece of the input that a message quotes.
func brief(s string) string {
	const limit = 48
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// malformed explains a head of size 0.
func malformed(h cborhead.Head) *fault {
	if h.Code&31 < 28 {
		return truncated()
	}
	return invalidf("no CBOR item starts with the byte %#02x", h.Code)
}
