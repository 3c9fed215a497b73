package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
	"github.com/worldnode/worldnode/state/value"
)

// maxHeld bounds the output that waits for the end of a command.
const maxHeld = 32 << 20

// output is stdout. A command gives its result in both forms, and only the one that was asked for
// is printed: json with --json, and line, table and remark without.
//
// It holds text back until flush, so that a slow reader, such as a pager, does not keep the data folder locked.
type output struct {
	to     io.Writer
	stderr *diagnostics
	asJSON bool // --json
	held   bytes.Buffer
	err    error // the first failure; later output is dropped
}

func (o *output) Write(p []byte) (int, error) {
	o.held.Write(p)
	if o.held.Len() > maxHeld {
		return len(p), o.flush()
	}
	return len(p), o.err
}

func (o *output) flush() error {
	if o.err == nil && o.held.Len() > 0 {
		if _, err := o.to.Write(o.held.Bytes()); err != nil {
			o.err = outputError{err}
		}
	}
	o.held.Reset()
	return o.err
}

// line prints one line, in which nothing can act on a terminal.
func (o *output) line(format string, args ...any) {
	if !o.asJSON {
		fmt.Fprintln(o, plain.Text(fmt.Sprintf(format, args...)))
	}
}

// remark is a note on stderr that belongs to the text form.
func (o *output) remark(format string, args ...any) {
	if !o.asJSON {
		o.stderr.note(format, args...)
	}
}

// table prints rows in aligned columns.
func (o *output) table(rows ...[]string) {
	if o.asJSON {
		return
	}
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, plain.Text(cell), "\t")
		}
		fmt.Fprintln(w)
	}
	must(w.Flush())
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(o, strings.TrimRight(line, " \n"))
	}
}

// json prints v as one line.
func (o *output) json(v any) {
	if o.asJSON {
		fmt.Fprintln(o, jsonText(v))
	}
}

func jsonText(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	must(encoder.Encode(v))
	return plain.JSON(strings.TrimSuffix(b.String(), "\n"))
}

// count returns "1 row" or "2 rows".
func count[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// describeTime is a time for a table's cell.
func describeTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}

// maxCell is how many characters of a value a table shows.
const maxCell = 60

// describeValue is a value for a table's cell.
func describeValue(v value.Value) string {
	if v == nil {
		return "(no value)"
	}
	text := plain.JSON(v.String())
	if cut := fmt.Sprintf("%.*s", maxCell, text); cut != text {
		return cut + "…"
	}
	return text
}

// describeReadable is describeValue for a value that the node may have left out as private.
func describeReadable(v value.Value, private bool) string {
	if private {
		return "(private)"
	}
	return describeValue(v)
}

// result is json and line in one call.
func (o *output) result(result any, format string, args ...any) {
	o.json(result)
	o.line(format, args...)
}

func (o *output) bullets(title string, lines []string) {
	if len(lines) > 0 {
		o.line("")
		o.line("%s:", title)
	}
	for _, line := range lines {
		o.line("  - %s", line)
	}
}
