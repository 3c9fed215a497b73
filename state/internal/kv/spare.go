package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/worldnode/worldnode/state/filesync"
	"github.com/worldnode/worldnode/state/internal/scrub"
)

const spareSuffix = ".spare"

// spare is a file beside Badger's folder. Its head has the number of the last
// transaction, by which a log that is cut or gone is noticed, and then comes a log
// of the vital keys. It is written after Badger has synced, so it is never ahead.
type spare struct {
	path    string
	vital   func(key []byte) bool
	version uint64
	records map[string]scrub.Record // deletions too, for as long as Badger has them

	file          *os.File // nil unless it is being kept up
	size, compact int64    // now, and about what it would be if it were written whole
	stale         bool     // the file lacks something, and is to be written whole
	problem       string   // what was wrong with it at the start
}

// readSpare returns what verifies of the file.
func readSpare(dir string, vital func(key []byte) bool) (*spare, error) {
	s := &spare{path: dir + spareSuffix, vital: vital, records: map[string]scrub.Record{}}
	data, err := scrub.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		s.problem = filepath.Base(s.path) + " is missing"
		return s, nil
	}
	records, whole := scrub.Records(data)
	for _, r := range records {
		s.keep(r)
	}
	if len(data) >= scrub.LogHeadSize {
		s.version = binary.BigEndian.Uint64(data)
	}
	if !bytes.HasPrefix(data, s.head()) {
		s.version, whole = 0, false
	}
	s.size, s.compact = int64(len(data)), int64(len(data))
	if !whole {
		s.problem = filepath.Base(s.path) + " is damaged"
	}
	return s, err
}

func (s *spare) head() []byte {
	return scrub.Seal(make([]byte, 0, scrub.LogHeadSize), []byte(spareSuffix), append(binary.BigEndian.AppendUint64(nil, s.version), "wn spare"...))
}

func (s *spare) keep(r scrub.Record) {
	if r.Version >= s.records[string(r.Key)].Version {
		s.records[string(r.Key)] = r
	}
}

// inspect checks the files and the spare against each other, and returns a *Damage if Badger must not open them.
// The spare that it returns is up to date in memory.
func inspect(dir string, vital func(key []byte) bool) (*scrub.Report, *spare, error) {
	s, err := readSpare(dir, vital)
	if err != nil {
		return nil, nil, err
	}
	copies := s.records
	s.records = map[string]scrub.Record{}
	report, err := scrub.Check(dir, vital, func(r scrub.Record) { s.keep(r.Clone()) })
	if err != nil {
		return nil, nil, err
	}
	lost := 0
	for key, r := range copies {
		if r.Value != nil && r.Version > s.records[key].Version {
			lost++
		}
	}
	switch {
	case len(report.Problems) > 0:
		return nil, nil, &Damage{report.Problems}
	case report.Version < s.version:
		return nil, nil, &Damage{[]string{fmt.Sprintf("it holds %d of the %d writes made to it: a file is cut, damaged, missing or from a backup", report.Version, s.version)}}
	case lost > 0:
		return nil, nil, &Damage{[]string{fmt.Sprintf("it lacks %d of the records in %s", lost, filepath.Base(s.path))}}
	case report.Version == 0:
		s.problem, s.stale = "", true
	}
	s.stale = s.stale || s.problem != "" || s.version != report.Version ||
		!maps.EqualFunc(copies, s.records, func(a, b scrub.Record) bool { return a.Version == b.Version })
	s.version = report.Version
	return report, s, nil
}

// note takes a transaction that is on disk. The write stands whether or not this can follow it.
func (s *spare) note(version uint64, ops []Op) {
	var added []byte
	deletes := false
	for _, op := range ops {
		if s.vital(op.Key) {
			r := scrub.Record{Key: op.Key, Value: op.Value, Version: version}
			_, replaces := s.records[string(op.Key)]
			s.keep(r)
			before := len(added)
			added, deletes = scrub.AppendEntry(added, r), deletes || op.Value == nil
			if !replaces { // or a long keep-list would have the file written again, while every write waits
				s.compact += int64(len(added) - before)
			}
		}
	}
	s.version = version
	if s.stale {
		return
	}
	_, err := s.file.WriteAt(added, s.size)
	s.size += int64(len(added))
	if err == nil {
		_, err = s.file.WriteAt(s.head(), 0)
	}
	if err == nil && deletes { // a repair must not bring back what it has missed the end of
		err = s.file.Sync()
	}
	s.stale = err != nil
}

// upToDate reports whether the file is the one being kept, with no need to write it whole.
func (s *spare) upToDate() bool {
	info, err := os.Stat(s.path)
	return !s.stale && err == nil && info.Size() == s.size && s.size <= 2*s.compact+1<<20
}

func (s *spare) encode() []byte {
	data := s.head()
	for _, key := range slices.Sorted(maps.Keys(s.records)) {
		data = scrub.AppendEntry(data, s.records[key])
	}
	return data
}

// rewrite replaces the file from memory.
func (s *spare) rewrite() error {
	_ = s.close() // what it held is written again
	s.stale = true
	data, draft := s.encode(), s.path+".part"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return errors.Join(err, filesync.Discard(file))
	}
	if err := filesync.Commit(file, s.path); err != nil {
		return err
	}
	s.size, s.compact, s.problem = int64(len(data)), int64(len(data)), ""
	s.file, err = os.OpenFile(s.path, os.O_WRONLY, 0)
	s.stale = err != nil
	return err
}

func (s *spare) close() error {
	file := s.file
	s.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// repairSpareLocked makes the file ready for note.
func (b *badgerDB) repairSpareLocked() (err error) {
	s := b.spare
	if s.problem != "" {
		b.opts.Log.Warn("the store's spare copy is written again, and nothing is lost", "problem", s.problem)
	}
	switch {
	case !s.upToDate():
		return s.rewrite()
	case s.file == nil:
		s.file, err = os.OpenFile(s.path, os.O_WRONLY, 0)
	}
	return err
}
