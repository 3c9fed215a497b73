package scrub

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"

	"github.com/dgraph-io/badger/v4/fb"
)

// A table is blocks and then an index. Each of those ends in a tail: a count or
// a length in four bytes, its CRC as a protocol buffer, and the length of that.
// A block is entries, the offset of each, and then that tail with their count.
const (
	maxTailSize = 4 + 6 + 4
	crcField    = 0x10
)

// parseTail reads the tail that b ends in. body is where its first field ends.
func parseTail(b []byte) (field, crc uint32, body int, ok bool) {
	if len(b) < 8 {
		return 0, 0, 0, false
	}
	size := binary.BigEndian.Uint32(b[len(b)-4:])
	if body = len(b) - 4 - int(size); size > 6 || body < 4 {
		return 0, 0, 0, false
	}
	if size > 0 { // a CRC of zero is left out
		v, n := binary.Uvarint(b[body+1 : len(b)-4])
		if crc = uint32(v); b[body] != crcField || n != int(size)-1 || uint64(crc) != v {
			return 0, 0, 0, false
		}
	}
	return binary.BigEndian.Uint32(b[body-4:]), crc, body, true
}

// blockEnds returns where each block ends by the table's index, or nil if that is damaged.
func blockEnds(file *os.File) (ends []int64) {
	info, err := file.Stat()
	if err != nil || info.Size() < maxTailSize {
		return nil
	}
	size, crc, body, ok := parseTail(readAt(file, info.Size()-maxTailSize, maxTailSize, nil))
	start := info.Size() - maxTailSize + int64(body) - 4 - int64(size)
	if !ok || start <= 0 || size == 0 {
		return nil
	}
	raw := readAt(file, start, int(size), nil)
	if crc32.Checksum(raw, castagnoli) != crc {
		return nil
	}
	index := fb.GetRootAsTableIndex(raw, 0)
	var block fb.BlockOffset
	for i := range index.OffsetsLength() {
		index.Offsets(&block, i)
		ends = append(ends, int64(block.Offset())+int64(block.Len()))
	}
	return ends
}

// guessEnds finds the blocks by their tails alone.
func guessEnds(data []byte) (ends []int64) {
	start := 0
	for at := 0; ; at++ {
		i := bytes.Index(data[min(at, len(data)):], []byte{0, 0, 0})
		at += i
		if i < 0 || at+4 > len(data) {
			return ends
		}
		count, _, body, ok := parseTail(data[start:max(start, at+4)])
		offsets := start + body - 4 - 4*int(count)
		if ok && data[at+3] > 0 && count > 0 && offsets > start && binary.NativeEndian.Uint32(data[offsets:]) == 0 {
			start, at, ends = at+4, at+3, append(ends, int64(at+4))
		}
	}
}

// walkTable visits a table's records in order, until visit returns false. They
// are valid only during the visit. It reports whether all that it read was sound.
// skip, unless nil, can pass over an entry of an intact block, whose seal is then not checked.
func walkTable(path string, values *valueLogs, skip func(entry) bool, visit func(Record) bool) (sound bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	ends := blockEnds(file)
	if sound = ends != nil; !sound {
		data, err := readAll(file)
		if err != nil {
			return false, err
		}
		ends = guessEnds(data)
	}
	var block, key []byte
	var start int64
	blocks := window{file: file}
	for _, end := range ends {
		block, start = blocks.read(start, end), end
		count, crc, body, ok := parseTail(block)
		offsets := body - 4 - 4*int(count)
		if !ok || offsets <= 0 {
			sound = false
			continue
		}
		intact := crc32.Checksum(block[:body], castagnoli) == crc
		sound = sound && intact
		for i := range int(count) {
			e, ok := blockEntry(block[:offsets], block[offsets:body-4], i, key)
			var r Record
			if ok {
				key = e.key
				if intact && skip != nil && skip(e) {
					continue
				}
				r, ok = e.record(values)
			}
			// A deletion has no checksum but its block's.
			sound = sound && ok
			if ok && (intact || r.Value != nil) && !visit(r) {
				return sound, nil
			}
		}
	}
	return sound, nil
}

// blockEntry builds the entry's key in buffer. An entry is how much its key shares with the
// block's first and how much follows, that rest, the flags, two zeros, and the value.
func blockEntry(data, offsets []byte, i int, buffer []byte) (entry, bool) {
	const headSize, flagsSize = 4, 3
	start, end := uint64(binary.NativeEndian.Uint32(offsets[4*i:])), uint64(len(data))
	if 4*(i+1) < len(offsets) {
		end = uint64(binary.NativeEndian.Uint32(offsets[4*(i+1):]))
	}
	if start+headSize > end || end > uint64(len(data)) {
		return entry{}, false
	}
	b := data[start:end]
	shared, rest := int(binary.NativeEndian.Uint16(b)), int(binary.NativeEndian.Uint16(b[2:]))
	if headSize+shared > len(data) || headSize+rest+flagsSize > len(b) || shared+rest <= versionSize {
		return entry{}, false
	}
	key := append(append(buffer[:0], data[headSize:][:shared]...), b[headSize:][:rest]...)
	return entry{key: key, flags: b[headSize+rest], value: b[headSize+rest+flagsSize:]}, true
}

// window reads a file forwards, many blocks at a time.
type window struct {
	file  *os.File
	start int64
	data  []byte
}

// read returns what it could read of a range, which is valid until the next call.
func (w *window) read(start, end int64) []byte {
	if end > w.start+int64(len(w.data)) {
		w.start, w.data = start, readAt(w.file, start, int(max(end-start, 128<<10)), w.data)
	}
	return w.data[start-w.start : min(end-w.start, int64(len(w.data)))]
}
