package kv

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// harmlessErrors start the errors that Badger logs when no write is at risk.
var harmlessErrors = []string{
	"while deleting file",     // a log that is in a table already
	"error flushing memtable", // it keeps the log, and tries again with a new table
	"Invalid read",            // the read fails too
}

// badgerLog passes on Badger's errors, and keeps its chatter for debugging. Badger acknowledges a write whose
// value log it could not sync, and says so only here. So every error that is not known to be harmless stops the store's writes.
type badgerLog struct {
	log         *slog.Logger
	failed      func(error)
	flattenStep func()
	builtTable  func(took time.Duration)
}

func (l badgerLog) Errorf(format string, args ...any) {
	if slices.ContainsFunc(harmlessErrors, func(start string) bool { return strings.HasPrefix(format, start) }) {
		l.log.Error(badgerLine(format, args))
	} else {
		l.failed(errors.New(badgerLine(format, args)))
	}
}

func (l badgerLog) Infof(format string, _ ...any) {
	if strings.HasPrefix(format, flattenStepLine) {
		l.flattenStep()
	}
}

func (l badgerLog) Warningf(format string, args ...any) { l.log.Debug(badgerLine(format, args)) }

func (l badgerLog) Debugf(format string, args ...any) {
	if strings.HasPrefix(format, builtTableLine) {
		took, _ := args[len(args)-1].(time.Duration)
		l.builtTable(took)
	}
}

func badgerLine(format string, args []any) string {
	return "badger: " + strings.TrimSpace(fmt.Sprintf(format, args...))
}
