package sidecar

import (
	"testing"
	"time"
)

func TestProgressTellsOfEachStageAndOtherwiseKeepsItsInterval(t *testing.T) {
	withSequencer(t, func(_ *testing.T, r *sequencerRig) {
		n := &notifier{enc: r.enc, out: r.sequencer}
		told := func(stage string, done int64) string {
			return string(n.enc.notification("save.progress", fields{"stage": stage, "done": done, "total": int64(9)}))
		}
		progress := n.progress(true)
		progress("checking", 1, 9)
		progress("checking", 2, 9)
		progress("keys", 3, 9)
		progress("checking", 4, 9)
		time.Sleep(progressInterval)
		progress("keys", 5, 9)
		r.wantSent(told("checking", 1) + " " + told("keys", 3) + " " + told("keys", 5))
	})
}
