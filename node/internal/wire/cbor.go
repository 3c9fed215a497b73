package wire

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"
)

// The functions that read here take CBOR that is known to be well-formed.

const (
	majorUint  = 0
	majorNeg   = 1
	majorBytes = 2
	majorText  = 3
	majorArray = 4
	majorMap   = 5
	majorTag   = 6

	indefinite = 31

	cborFalse   = 0xf4
	cborTrue    = 0xf5
	cborNull    = 0xf6
	cborFloat16 = 0xf9
	cborFloat64 = 0xfb
	cborBreak   = 0xff

	selfDescribed = "\xd9\xd9\xf7"
)

func cborKind(first byte) Kind {
	switch major := first >> 5; {
	case major == majorUint, major == majorNeg, cborFloat16 <= first && first <= cborFloat64:
		return Number
	case major == majorText:
		return Text
	case major == majorArray:
		return Array
	case major == majorMap:
		return Map
	case first == cborFalse, first == cborTrue:
		return Bool
	case first == cborNull:
		return Null
	}
	return Other
}

// cborHead returns the argument of the head that raw starts with, and the head's size.
func cborHead(raw []byte) (arg uint64, size int) {
	info := raw[0] & 31
	if info < 24 || info == indefinite {
		return uint64(info), 1
	}
	size = 1 + 1<<(info-24)
	for _, b := range raw[1:size] {
		arg = arg<<8 | uint64(b)
	}
	return arg, size
}

// cborSize returns the size of the item that raw starts with.
func cborSize(raw []byte) int {
	count, size := cborHead(raw)
	switch major := raw[0] >> 5; {
	case raw[0]&31 == indefinite:
		for raw[size] != cborBreak {
			size += cborSize(raw[size:])
		}
		return size + 1
	case major == majorBytes, major == majorText:
		return size + int(count)
	case major == majorMap:
		count *= 2
	case major == majorTag:
		count = 1
	case major != majorArray:
		count = 0
	}
	for range count {
		size += cborSize(raw[size:])
	}
	return size
}

func cborElements(raw []byte, yield func([]byte) bool) {
	_, size := cborHead(raw)
	for raw = raw[size:]; len(raw) > 0 && raw[0] != cborBreak; raw = raw[size:] {
		if size = cborSize(raw); !yield(raw[:size]) {
			return
		}
	}
}

func cborText(raw []byte) (string, bool) {
	if raw[0]&31 == indefinite {
		var text string
		err := cborDecoder.Unmarshal(raw, &text)
		return text, err == nil
	}
	_, size := cborHead(raw)
	if word := commonWord(raw[size:]); word != "" {
		return word, true
	}
	if utf8.Valid(raw[size:]) {
		return string(raw[size:]), true
	}
	return "", false
}

// commonWords are in nearly every message, and are not allocated anew for each.
var commonWords = func() (byLength [16][]string) {
	for word := range strings.FieldsSeq("jsonrpc 2.0 id method params result set key value channel durable realtime writer state.changed watch room map changes") {
		byLength[len(word)] = append(byLength[len(word)], word)
	}
	return byLength
}()

func commonWord(text []byte) string {
	for _, word := range commonWords[len(text)%len(commonWords)] {
		if word == string(text) {
			return word
		}
	}
	return ""
}

func appendCBORHead(dst []byte, major byte, arg uint64) []byte {
	switch major <<= 5; {
	case arg < 24:
		return append(dst, major|byte(arg))
	case arg <= math.MaxUint8:
		return append(dst, major|24, byte(arg))
	case arg <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, major|25), uint16(arg))
	case arg <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, major|26), uint32(arg))
	}
	return binary.BigEndian.AppendUint64(append(dst, major|27), arg)
}
