package kv

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4/table"
	"golang.org/x/sys/unix"
)

// useSinglePages has Linux cache a log that Badger has mapped in single pages. Left to read ahead,
// it uses blocks of up to 2 MiB, and every sync writes a whole one: 20,000 small writes send
// 6,900 MB to the disk, against 92 MB (BenchmarkWrite, by write_bytes in /proc/PID/io, on ext4).
func useSinglePages(log []byte) error { return unix.Madvise(log, unix.MADV_RANDOM) }

// releasePages takes what has been read of a file's mapping out of the process's resident size. The pages stay in the system's cache.
// Linux maps up to 2 MiB around each place that is read, which would otherwise add up over all of a compaction's tables.
func releasePages(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_DONTNEED) } // a failure costs only memory

// statm stays open, since opening it costs far more than reading it. It is nil if there is none.
var statm = sync.OnceValue(func() *os.File {
	file, _ := os.Open("/proc/self/statm")
	return file
})

// mappedResident returns how much of the process's resident size is mapped files.
func mappedResident() (bytes int64, known bool) {
	var line [256]byte
	n, _ := statm().ReadAt(line[:], 0) // which always meets the file's end
	var size, resident, shared int64
	_, err := fmt.Sscan(string(line[:n]), &size, &resident, &shared)
	return shared * int64(os.Getpagesize()), err == nil
}

// pageOutTables evicts the mapped tables of a folder that are not among listed, but for the oldest of them up to spare bytes.
// It goes by the kernel's list of mappings, so an address may have been given to something else by now. That
// rules out releasePages, which would wipe such memory. MADV_PAGEOUT never changes what a page holds.
func pageOutTables(dir string, listed map[uint64]bool, spare int64) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/maps") // a failure costs only memory, here and below
	for _, m := range unlistedTables(string(mappings), dir, listed) {
		if spare -= int64(m.end - m.start); spare < 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_PAGEOUT)
		}
	}
}

type tableMapping struct {
	id         uint64
	start, end uintptr
}

// unlistedTables reads the kernel's list of mappings, and returns the oldest table first.
func unlistedTables(mappings, dir string, listed map[uint64]bool) (found []tableMapping) {
	for line := range strings.Lines(mappings) {
		_, name, inDir := strings.Cut(strings.TrimSuffix(line, "\n"), " "+dir+"/")
		if !inDir || !strings.HasSuffix(name, ".sst") {
			continue
		}
		id, isTable := table.ParseFileID(name)
		if !isTable || listed[id] {
			continue
		}
		m := tableMapping{id: id}
		if _, err := fmt.Sscanf(line, "%x-%x", &m.start, &m.end); err == nil {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b tableMapping) int { return cmp.Compare(a.id, b.id) })
	return found
}
