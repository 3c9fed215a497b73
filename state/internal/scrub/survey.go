package scrub

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"golang.org/x/sync/errgroup"
)

const (
	tableSuffix    = ".sst"
	logSuffix      = ".mem"
	valueLogSuffix = ".vlog"
)

// Report is what the folder of a closed Badger holds.
type Report struct {
	// Problems says what is damaged, a sentence each. With none, Badger can open
	// the folder once the caller has dealt with Trim.
	Problems []string
	// Version is that of the last transaction which is there with all before it.
	Version uint64
	// Trim gives the size to cut some files to, or 0 to remove them. What goes is
	// unused space, a write that was never acknowledged, a change of tables that was never finished, or a file that holds no data.
	Trim map[string]int64

	inTables uint64 // the last transaction that the tables have
}

// Check reads every byte in dir that Badger would. It visits each sound record that is
// wanted, one at a time, in no order and maybe twice. An error means that it could not look, and says nothing of damage.
func Check(dir string, wanted func(key []byte) bool, visit func(Record)) (*Report, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	tables, problem, err := Tables(dir)
	if err != nil {
		return nil, err
	}
	manifest, absent := ReadFile(filepath.Join(dir, badger.ManifestFilename))
	if absent != nil && len(withSuffix(files, tableSuffix)) == 0 { // it may be new
		problem = ""
	}
	s, err := survey(dir, files, tables, problem, wanted, visit)
	if err != nil || len(s.Problems) == 0 {
		return s, err
	}

	// A power cut can leave the MANIFEST's last record torn, or ahead of the tables that it names. Badger has then
	// deleted nothing yet, so the tables before that record, with the logs, hold everything.
	change := LastChange(manifest)
	kept, size, compacted := change.Before, change.Start, len(change.Before.Without(change.After)) > 0
	if change.End < int64(len(manifest)) {
		kept, size, compacted = change.After, change.End, false
	}
	if size <= manifestHeadSize {
		return s, nil
	}
	earlier, err := survey(dir, files, tableNames(maps.Keys(kept)), "", wanted, visit)
	// If the record was no compaction, it may have added the table of a log, which must still be there.
	if err != nil || len(earlier.Problems) > 0 || !compacted && earlier.Version == earlier.inTables {
		return s, err
	}
	earlier.Trim[badger.ManifestFilename] = size
	return earlier, nil
}

// survey is Check for one list of tables. problem is what is wrong with that list, if anything.
func survey(dir string, files []os.DirEntry, tables []string, problem string, wanted func(key []byte) bool, visit func(Record)) (*Report, error) {
	s, values := &Report{Trim: map[string]int64{}}, &valueLogs{dir: dir}
	s.note(problem)
	if err := s.skim(dir, tables, values, wanted, visit); err != nil {
		return nil, err
	}
	s.inTables = s.Version
	for _, name := range withSuffix(files, logSuffix) {
		log, err := ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		s.replay(name, log, values, func(r Record) {
			if wanted(r.Key) {
				visit(r)
			}
		})
	}
	for _, name := range withSuffix(files, valueLogSuffix) {
		if _, used := values.used.Load(name); !used {
			s.Trim[name] = 0
		} else if log, err := ReadFile(filepath.Join(dir, name)); err != nil {
			return nil, err
		} else if len(log) < LogHeadSize { // whatever points into it is torn, or has been noted
			s.Trim[name] = 0
		} else if !soundHead(log) {
			s.note(name + " has a damaged head")
		}
	}
	// Badger makes these two again. One is for encryption and one for a collection that is never run.
	if keys, err := os.ReadFile(filepath.Join(dir, badger.KeyRegistryFileName)); err == nil && string(keys[min(len(keys), 16):]) != "Hello Badger" {
		s.Trim[badger.KeyRegistryFileName] = 0
	}
	s.Trim["DISCARD"] = 0
	return s, nil
}

// skim checks tables on every core, by their blocks' checksums, since a start waits for it.
func (s *Report) skim(dir string, tables []string, values *valueLogs, wanted func([]byte) bool, visit func(Record)) error {
	problems, versions := make([]string, len(tables)), make([]uint64, len(tables))
	var visiting sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, name := range tables {
		group.Go(func() (err error) {
			var newest uint64
			problems[i], err = checkTable(dir, name, values, func(e entry) bool {
				newest = max(newest, e.version())
				return e.flags&flagPointer == 0 && !wanted(e.key[:len(e.key)-versionSize])
			}, func(r Record) {
				if wanted(r.Key) {
					visiting.Lock()
					defer visiting.Unlock()
					visit(r)
				}
			})
			versions[i] = newest
			return err
		})
	}
	err := group.Wait()
	for i, problem := range problems {
		s.note(problem)
		s.Version = max(s.Version, versions[i])
	}
	return err
}

func (s *Report) note(problem string) {
	if problem != "" {
		s.Problems = append(s.Problems, problem)
	}
}

// withSuffix returns the names in the order of their numbers.
func withSuffix(files []os.DirEntry, suffix string) (names []string) {
	for _, f := range files {
		if strings.HasSuffix(f.Name(), suffix) && !f.IsDir() {
			names = append(names, f.Name())
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return names
}

// Tables returns the names of the tables that the MANIFEST lists, or what is wrong with it.
func Tables(dir string) (names []string, problem string, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "MANIFEST is missing", nil
	}
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	manifest, _, damage := badger.ReplayManifestFile(file, 0, badger.Options{})
	if damage != nil {
		problem = "MANIFEST is damaged"
	}
	return tableNames(maps.Keys(manifest.Tables)), problem, nil
}

func tableNames(ids iter.Seq[uint64]) (names []string) {
	for _, id := range slices.Sorted(ids) {
		names = append(names, table.IDToFilename(id))
	}
	return names
}

// CheckTable returns what is wrong with one table, or "".
func CheckTable(dir, name string) (problem string, err error) {
	return checkTable(dir, name, &valueLogs{dir: dir}, nil, func(Record) {})
}

func checkTable(dir, name string, values *valueLogs, skip func(entry) bool, visit func(Record)) (problem string, err error) {
	sound, err := walkTable(filepath.Join(dir, name), values, skip, func(r Record) bool {
		visit(r)
		return true
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return name + " is missing", nil
	case err == nil && !sound:
		return name + " is damaged", nil
	}
	return "", err
}

func soundHead(log []byte) bool { return len(log) >= LogHeadSize && binary.BigEndian.Uint64(log) == 0 }

// replay follows a log as Badger will. Transactions are numbered one by one, so
// a torn write at the end can be told from a hole before it.
func (s *Report) replay(name string, log []byte, values *valueLogs, visit func(Record)) {
	if _, err := strconv.Atoi(strings.TrimSuffix(name, logSuffix)); err != nil {
		s.note(fmt.Sprintf("%q is not a log's name", name))
		return
	}
	s.Trim[name] = 0
	var open []Record
	sound := true
	for e := range entries(log, false) {
		switch {
		case e.version() > s.Version+1 && e.broken, !soundHead(log):
			s.note(name + " is damaged")
			return
		case e.version() > s.Version+1:
			if len(s.Problems) == 0 { // or else that is why
				s.note("the writes before those in " + name + " are missing")
			}
			s.Version = e.version() - 1
		}
		switch {
		case e.broken:
		case e.flags&flagEnd == 0:
			r, ok := e.record(values)
			open, sound = append(open, r), sound && ok
		case !sound:
			// A power cut can leave the last write in the log, and its large value in no value log.
			if LogHolds(log, e.version()+1) {
				s.note(name + " has a damaged record")
			}
			return
		default:
			for _, r := range open {
				visit(r)
			}
			open, s.Version, s.Trim[name] = open[:0], max(s.Version, e.version()), int64(e.end)
		}
	}
}

// NewestLog returns the name of the log that an open Badger is writing, or "".
func NewestLog(files []os.DirEntry) string {
	names := append([]string{""}, withSuffix(files, logSuffix)...)
	return names[len(names)-1]
}

// LogHolds reports whether Badger would replay a log up to a transaction.
func LogHolds(log []byte, version uint64) bool {
	for e := range entries(log, false) {
		if e.flags&flagEnd != 0 && e.version() == version {
			return !e.broken && soundHead(log)
		}
	}
	return false
}

// Clone returns a record that outlasts its visit.
func (r Record) Clone() Record { return Record{bytes.Clone(r.Key), bytes.Clone(r.Value), r.Version} }
