package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"

	"github.com/worldnode/worldnode/state/internal/scrub"
)

// largeValue is the size from which Badger puts a value in a value log, and only a pointer in the log.
const largeValue = 1 << 20

func hasLargeValue(ops []Op) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return len(op.Value)+scrub.SealSize >= largeValue })
}

// logSyncer saves Badger's logs, and their names, before a write is acknowledged. Badger itself
// never syncs the folder for a new log. It is used under badgerDB.writeMu, while Badger writes to no log.
type logSyncer struct {
	db            *badger.DB
	sync          syncer
	logger        *slog.Logger
	log, valueLog logFile // those being written
}

// logFile is one of a numbered series of files.
type logFile struct {
	dir, format string
	number      int
	synced      int  // see syncer.Log
	named       bool // the folder has been synced since the file was made
}

// findLogs finds the logs that Badger has begun as it opened.
func findLogs(db *badger.DB, dir string, sync syncer, logger *slog.Logger) (*logSyncer, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &logSyncer{db: db, sync: sync, logger: logger, log: logFile{dir: dir, format: "%05d.mem"}, valueLog: logFile{dir: dir, format: "%06d.vlog"}}
	for _, f := range []*logFile{&s.log, &s.valueLog} {
		for _, file := range files {
			var number int
			if _, err := fmt.Sscanf(file.Name(), "%d"+filepath.Ext(f.format), &number); err == nil {
				f.number = max(f.number, number)
			}
		}
		if _, err := os.Lstat(f.path(f.number)); err != nil {
			return nil, unknownBadger("its logs have other names")
		}
	}
	s.adviseLog()
	return s, nil
}

// adviseLog is called for each new log. Without the advice writes are slower, and as safe.
func (s *logSyncer) adviseLog() {
	if err := useSinglePages(*logMapping(s.db)); err != nil {
		s.logger.Warn("the store's log is cached in large blocks, so small writes cost the disk more than they should", "err", err)
	}
}

// afterWrite saves the one transaction that Badger has just written.
func (s *logSyncer) afterWrite(hadLargeValue bool) error {
	if hadLargeValue {
		// Badger begins a new value log after the transaction that fills the old one,
		if err := s.valueLog.save(s.sync); err != nil {
			return err
		}
		if err := s.valueLog.advance(); err != nil {
			return err
		}
	}
	// but a new log before the transaction that finds the old one full.
	was := s.log.number
	if err := s.log.advance(); err != nil {
		return err
	}
	if s.log.number != was {
		s.adviseLog()
	}
	return s.log.save(s.sync)
}

func (f *logFile) path(number int) string { return filepath.Join(f.dir, fmt.Sprintf(f.format, number)) }

// advance moves to the next file, if Badger has made it.
func (f *logFile) advance() error {
	_, err := os.Lstat(f.path(f.number + 1))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		f.number, f.synced, f.named = f.number+1, 0, false
	}
	return err
}

func (f *logFile) save(sync syncer) (err error) {
	if f.synced, err = sync.Log(f.path(f.number), f.synced); err != nil || f.named {
		return err
	}
	f.named = true
	return sync.Dir(f.dir)
}

// syncLeftovers saves what a process that was killed may have left in the system's cache alone: its last
// write, and its last change of tables. Badger is about to build on both, and to delete what that change replaced.
func syncLeftovers(dir string, change scrub.Change, sync syncer) error {
	files, err := os.ReadDir(dir)
	if err != nil || scrub.NewestLog(files) == "" { // a clean stop leaves no log
		return err
	}
	var names []string
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext == ".mem" || ext == ".vlog" || file.Name() == badger.ManifestFilename {
			names = append(names, file.Name())
		}
	}
	for id := range change.After.Without(change.Before) {
		names = append(names, table.IDToFilename(id))
	}
	for _, name := range names {
		if err := syncPath(sync, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return sync.Dir(dir)
}
