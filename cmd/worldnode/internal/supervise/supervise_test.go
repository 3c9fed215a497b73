package supervise

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheBackoffDoublesUntilARunIsSteady(t *testing.T) {
	var waits []float64
	var backoff time.Duration
	for _, ran := range append(make([]time.Duration, 8), steadyRun, 0) {
		backoff = nextBackoff(backoff, ran)
		waits = append(waits, backoff.Seconds())
	}
	if want := []float64{0.5, 1, 2, 4, 8, 16, 30, 30, 0.5, 1}; !slices.Equal(waits, want) {
		t.Errorf("the waits are %v", waits)
	}
}

func TestOutputIsLoggedByTheLineAndAsText(t *testing.T) {
	var log bytes.Buffer
	out := &lines{log: slog.New(slog.NewTextHandler(&log, nil))}
	for _, piece := range []string{"on", "e\r\n\n\x1b[31mtwo\n", strings.Repeat("x", maxLine+1)} {
		if n, err := out.Write([]byte(piece)); n != len(piece) || err != nil {
			t.Fatal(n, err)
		}
	}
	out.flush()
	var said []string
	for record := range strings.Lines(log.String()) {
		_, line, _ := strings.Cut(strings.TrimSpace(record), "line=")
		said = append(said, line)
	}
	if want := []string{"one", `"\x1b[31mtwo"`, strings.Repeat("x", maxLine), "x"}; !slices.Equal(said, want) {
		t.Errorf("it logged %.80q", said)
	}
}
