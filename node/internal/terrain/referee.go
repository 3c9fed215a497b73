package terrain

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/filesync"
)

const (
	// maxSamples bounds those that wait. More are skipped, so that a game never waits for the referee.
	maxSamples = 256
	// maxReports bounds the files written in one run.
	maxReports    = 1000
	sampleTimeout = 10 * time.Second
)

// Referee checks a share of the live answers against the source geometry, in
// the background, and writes a file for each that it disputes.
type Referee struct {
	Checked, Skipped, Disputed atomic.Int64

	dir     string
	rate    float64
	log     *slog.Logger
	samples chan sample
	cancel  context.CancelFunc
	running sync.WaitGroup
}

type sample struct {
	loader *Loader
	mapID  string
	size   int
	chunks map[chunk.Coord]Source
	floor  []chunk.Coord // the places that a host's floor fills
	query  collision.Query
	answer collision.Answer
}

// report is one file.
type report struct {
	Time      time.Time         `json:"time"`
	Room      string            `json:"room"`
	Map       string            `json:"map"`
	Builder   int               `json:"builder"`
	ChunkSize int               `json:"chunk_size"`
	Chunks    map[string]string `json:"chunks"` // CIDs by coordinate, or "floor" for a host's
	*collision.Mismatch
}

// StartReferee starts one that samples answers at a rate from 0 to 1.
func StartReferee(dir string, rate float64, log *slog.Logger) (*Referee, error) {
	if !(rate > 0 && rate <= 1) {
		return nil, roles.Invalid.Errorf("the referee's rate is %v; give a share above 0 and at most 1, such as 0.01", rate)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, roles.Invalid.Errorf("cannot use %s for the referee's reports: %w; choose another folder", dir, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Referee{dir: dir, rate: rate, log: log, samples: make(chan sample, maxSamples), cancel: cancel}
	r.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case s := <-r.samples:
				r.judge(ctx, s)
			}
		}
	})
	return r, nil
}

// Close drops the samples that are waiting.
func (r *Referee) Close() {
	r.cancel()
	r.running.Wait()
}

// Sample picks among a world's answers, and never blocks or changes one.
func (r *Referee) Sample(w *World, queries []collision.Query, answers []collision.Answer) {
	for i, q := range queries {
		if answers[i].NotReady || rand.Float64() >= r.rate {
			continue
		}
		if q.Step != nil {
			q.Step = new(*q.Step) // the caller may change its own before the sample is judged
		}
		s := sample{w.loader, w.index.Map, w.size, map[chunk.Coord]Source{}, nil, q, answers[i]}
		if len(r.samples) < maxSamples {
			for c := range q.Reach(w.size) {
				if w.isFloor(c) {
					s.floor = append(s.floor, c)
				} else if at := w.place(c); at.Written() {
					s.chunks[c] = at.Source
				}
			}
			select {
			case r.samples <- s:
				continue
			default:
			}
		}
		r.Skipped.Add(1)
	}
}

func (r *Referee) judge(ctx context.Context, s sample) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	out := report{Time: time.Now().UTC(), Room: s.loader.room.String(), Map: s.mapID, Builder: collision.Version, ChunkSize: s.size, Chunks: map[string]string{}}
	chunks := map[chunk.Coord]*chunk.Chunk{}
	for c, source := range s.chunks {
		content, err := s.loader.Content(ctx, s.mapID, source)
		if err != nil || content.Err != nil {
			r.Skipped.Add(1)
			return
		}
		chunks[c], out.Chunks[c.String()] = content.Chunk, s.loader.identify(content).String()
	}
	for _, c := range s.floor {
		chunks[c], out.Chunks[c.String()] = floorChunk(s.size), "floor"
	}
	defer r.Checked.Add(1)
	if out.Mismatch = collision.Referee(s.size, chunks, s.query, s.answer); out.Mismatch == nil {
		return
	}
	n := r.Disputed.Add(1)
	if n > maxReports {
		return
	}
	path := filepath.Join(r.dir, fmt.Sprintf("mismatch-%s-%d.json", out.Time.Format("20060102-150405.000"), n))
	text, err := json.MarshalIndent(out, "", "  ")
	if err == nil {
		err = filesync.WriteFile(path, append(text, '\n'))
	}
	if err != nil {
		r.log.Warn("the referee's report was not written", "err", err)
	}
	r.log.Warn("the referee disputes a collision answer", "why", out.Why, "report", path)
}
