package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/gologshim"
	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
)

// diagnostics is stderr: notes for the person, progress and the log.
type diagnostics struct {
	to     io.Writer
	level  logLevel
	format logFormat
}

// logLevel is the value of --log-level.
type logLevel struct{ slog.Level }

func (l *logLevel) Type() string   { return "LEVEL" }
func (l *logLevel) String() string { return strings.ToLower(l.Level.String()) }

func (l *logLevel) Set(text string) error {
	if l.UnmarshalText([]byte(text)) != nil {
		return errors.New("the levels are debug, info, warn and error")
	}
	return nil
}

// logFormat is the value of --log-format.
type logFormat struct{ json bool }

func (f *logFormat) Type() string { return "FORMAT" }

func (f *logFormat) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (f *logFormat) Set(text string) error {
	if text = strings.ToLower(text); text != "text" && text != "json" {
		return errors.New("the formats are text and json")
	}
	f.json = text == "json"
	return nil
}

func (d *diagnostics) logger() *slog.Logger { return slog.New(d.logHandler(d.level.Level)) }

// loggerIfAsked is for a command whose nodes keep quiet unless --log-level is given.
func (d *diagnostics) loggerIfAsked(cmd *cobra.Command) *slog.Logger {
	if cmd.Flags().Changed("log-level") {
		return d.logger()
	}
	return slog.New(slog.DiscardHandler)
}

func (d *diagnostics) logHandler(least slog.Level) slog.Handler {
	opts := &slog.HandlerOptions{Level: least}
	if d.format.json {
		return slog.NewJSONHandler(escaper{d.to, plain.JSON}, opts)
	}
	return slog.NewTextHandler(escaper{d.to, plain.Text}, opts)
}

// escaper escapes what slog lets through that can act on a terminal. Each Write is one line.
type escaper struct {
	to     io.Writer
	escape func(string) string
}

func (e escaper) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(e.to, e.escape(strings.TrimSuffix(string(line), "\n")))
	return len(line), err
}

// adoptLibraryLogs takes in what libraries would write straight to stderr, in
// formats of their own. GOLOG_LOG_LEVEL still turns on libp2p's own tracing.
func (d *diagnostics) adoptLibraryLogs() {
	slog.SetDefault(d.logger())
	if os.Getenv("GOLOG_LOG_LEVEL") == "" {
		gologshim.SetDefaultHandler(closeFilter{d.logHandler(slog.LevelError)})
	}
}

// closeFilter drops the error that libp2p sometimes logs when a listener is closed on purpose.
type closeFilter struct{ slog.Handler }

func (h closeFilter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return closeFilter{h.Handler.WithAttrs(attrs)}
}

func (h closeFilter) Handle(ctx context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "err" && attr.Value.String() == "listener closed" {
			return nil
		}
	}
	return h.Handler.Handle(ctx, r)
}

// logNote keeps a log in JSON whole, by making a record of a note. No level hides it.
func (d *diagnostics) logNote(note string) {
	level := slog.LevelInfo
	if rest, ok := strings.CutPrefix(note, "worldnode: "); ok {
		level, note = slog.LevelError, rest
	} else if rest, ok := strings.CutPrefix(note, "Warning: "); ok {
		level, note = slog.LevelWarn, rest
	}
	_ = d.logHandler(level).Handle(context.Background(), slog.NewRecord(time.Now(), level, note, 0)) // stderr's queue never fails
}

// note tells the person something on stderr, where it stays out of a script's way.
func (d *diagnostics) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); d.format.json {
		d.logNote(text)
	} else {
		fmt.Fprintln(d.to, plain.Text(text))
	}
}
