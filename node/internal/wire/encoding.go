// Package wire is what both ends of the sidecar protocol share: its two
// encodings, and the buffers between a WebSocket and the code that uses it.
//
// Both encodings carry the same values. Every buffer has a bound, and keeps its order.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/routes/textfile"
)

const (
	// Protocol is the version that both ends state in the hello.
	Protocol = 1
	// MaxFrame is the largest message, in bytes. It is far above the limits on
	// keys, values and batches, so that breaking one of those costs only the call.
	MaxFrame = 16 << 20
)

// Encoding is how a message is spelled, which is told by the type of its frame.
type Encoding websocket.MessageType

// The encodings.
const (
	JSON = Encoding(websocket.MessageText)
	CBOR = Encoding(websocket.MessageBinary)
)

var (
	cborEncoder = must(cbor.EncOptions{
		NilContainers: cbor.NilContainerAsEmpty,
		TextMarshaler: cbor.TextMarshalerTextString,
	}.EncMode())

	// The limits are those of encoding/json. A value past its own, tighter ones
	// is then refused by package value, in a reply that has the request's id.
	cborDecoder = must(cbor.DecOptions{
		MaxNestedLevels:  10000,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
		DefaultMapType:   reflect.TypeFor[map[string]any](),
		TextUnmarshaler:  cbor.TextUnmarshalerTextString,
	}.DecMode())

	errNotUTF8 = errors.New("text is not valid UTF-8")
)

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes v by its json tags. It never alters text: what is not UTF-8
// is an error in JSON, and is left for the receiver to refuse in CBOR.
func (e Encoding) Marshal(v any) ([]byte, error) {
	if e == CBOR {
		return cborEncoder.Marshal(v)
	}
	out, err := marshalJSON(v)
	// encoding/json escapes U+FFFD only where it stands for a bad byte. Escaped
	// backslashes are taken out first, so that text which spells the escape is not mistaken for it.
	if replaced := []byte(`\ufffd`); bytes.Contains(out, replaced) && bytes.Contains(bytes.ReplaceAll(out, []byte(`\\`), nil), replaced) {
		return nil, errNotUTF8
	}
	return out, err
}

func marshalJSON(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// Parse checks that a frame is one well-formed item, which then refers to it.
func (e Encoding) Parse(frame []byte) (Item, error) {
	if e == CBOR {
		if err := cborDecoder.Wellformed(frame); err != nil {
			return Item{}, err
		}
		return Item{e, bytes.TrimPrefix(frame, []byte(selfDescribed))}, nil
	}
	frame = textfile.Decode(frame)
	if !json.Valid(frame) {
		return Item{}, json.Unmarshal(frame, new(json.RawMessage))
	}
	return Item{e, bytes.TrimSpace(frame)}, nil
}
