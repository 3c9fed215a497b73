package scrub

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A log is a head and then entries: flags, a spare byte, the lengths of the key
// and the value and an expiry as varints, the key, the value, and a CRC of all that.
const (
	// LogHeadSize is where a log's first entry starts.
	LogHeadSize  = 20
	maxEntrySize = 64 << 20
)

// AppendEntry appends r to a log.
func AppendEntry(log []byte, r Record) []byte {
	start, flags, size := len(log), byte(FlagDelete), 0
	if r.Value != nil {
		flags, size = 0, len(r.Value)+SealSize
	}
	log = binary.AppendUvarint(append(log, flags, 0), uint64(len(r.Key)+versionSize))
	log = append(append(binary.AppendUvarint(log, uint64(size)), 0), r.Key...)
	log = binary.BigEndian.AppendUint64(log, math.MaxUint64-r.Version)
	if r.Value != nil {
		log = Seal(log, r.Key, r.Value)
	}
	return binary.BigEndian.AppendUint32(log, crc32.Checksum(log[start:], castagnoli))
}

// parseEntry returns the size that the entry at the start of b claims, or 0, and whether its CRC holds.
func parseEntry(b []byte) (e entry, size int, ok bool) {
	var fields [3]uint64
	at := 2
	for i := range fields {
		var n int
		if fields[i], n = binary.Uvarint(b[min(at, len(b)):]); n <= 0 || fields[i] > maxEntrySize {
			return e, 0, false
		}
		at += n
	}
	value := at + int(fields[0])
	end := value + int(fields[1])
	if b[1] != 0 || fields[0] <= versionSize || fields[0] > math.MaxUint16 || fields[2] != 0 || end+crc32.Size > len(b) {
		return e, 0, false
	}
	e = entry{key: b[at:value], value: b[value:end], flags: b[0]}
	return e, end + crc32.Size, binary.BigEndian.Uint32(b[end:]) == crc32.Checksum(b[:end], castagnoli)
}

// LogEnd returns where the sound entries end that start at an offset in a log. 0 stands for the first.
func LogEnd(log []byte, from int) int {
	for at := max(from, LogHeadSize); ; {
		_, size, ok := parseEntry(log[min(at, len(log)):])
		if !ok {
			return at
		}
		at += size
	}
}

// logged is a sound entry and its place.
type logged struct {
	entry
	end    int
	broken bool // something before it was not sound
}

// entries steps over a bad entry by the size that it claims. If that leads
// nowhere it stops, unless told to search on. Only a search can take part of a
// game's value for an entry, so only salvage asks for one.
func entries(log []byte, search bool) iter.Seq[logged] {
	return func(yield func(logged) bool) {
		for at, broken := LogHeadSize, false; at < len(log); {
			e, size, ok := parseEntry(log[at:])
			if ok {
				at += size
				if !yield(logged{e, at, broken}) {
					return
				}
				continue
			}
			if _, _, ok = parseEntry(log[at+size:]); ok {
				at += size
			} else if search {
				at++
			} else {
				return
			}
			broken = true
		}
	}
}

// Records returns the records in a log that AppendEntry made, and whether it has nothing else.
func Records(log []byte) (records []Record, whole bool) {
	whole = len(log) == LogHeadSize
	for e := range entries(log, true) {
		if r, ok := e.record(&valueLogs{}); ok {
			records = append(records, r)
		}
		whole = !e.broken && e.end == len(log)
	}
	return records, whole
}

// valueLogs finds the values of over 1 MiB, which Badger keeps apart.
type valueLogs struct {
	dir  string
	used sync.Map // the names of the files pointed into
}

// at returns nil if the pointer leads to no sound entry.
func (v *valueLogs) at(pointer []byte) []byte {
	if len(pointer) != 12 || v.dir == "" {
		return nil
	}
	name := fmt.Sprintf("%06d%s", binary.NativeEndian.Uint32(pointer), valueLogSuffix)
	size, offset := binary.NativeEndian.Uint32(pointer[4:]), binary.NativeEndian.Uint32(pointer[8:])
	v.used.Store(name, true)
	file, err := os.Open(filepath.Join(v.dir, name))
	if err != nil {
		return nil
	}
	defer file.Close()
	if e, _, ok := parseEntry(readAt(file, int64(offset), min(int(size), maxEntrySize), nil)); ok {
		return e.value
	}
	return nil
}

// readAt returns what it could read, in buffer if that is large enough.
func readAt(file *os.File, offset int64, size int, buffer []byte) []byte {
	buffer = slices.Grow(buffer[:0], size)
	n, _ := file.ReadAt(buffer[:size], offset) // the checksums notice what is missing
	return buffer[:n]
}

// readAll returns a file's bytes, with zeros for the pages that the disk cannot read.
func readAll(file *os.File) ([]byte, error) {
	const page = 4096
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	for at := 0; at < len(data); at += page - at%page {
		n, _ := file.ReadAt(data[at:], int64(at))
		at += n
	}
	return data, nil
}

// ReadFile is os.ReadFile, with zeros for the pages that the disk cannot read.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(file)
}
