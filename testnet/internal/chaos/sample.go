//go:build unix

package chaos

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/worldnode/worldnode/state/pause"
)

const (
	sampleEvery = 3 * time.Second
	mib         = 1 << 20
)

// sample measures the running nodes until ctx ends, and keeps a copy in samples.csv.
func (r *run) sample(ctx context.Context, began time.Time) (samples []sample) {
	file, err := os.Create(filepath.Join(r.Dir, "samples.csv"))
	if err != nil {
		r.fail(err)
		return nil
	}
	defer file.Close()
	fmt.Fprint(file, "seconds,node")
	for _, g := range gauges {
		fmt.Fprint(file, ",", g.name)
	}
	for pause.For(ctx, sampleEvery) == nil {
		r.each(func(p *process) {
			if !p.inRoom.Load() {
				return
			}
			values, err := p.measure()
			p.blame(err)
			if p.ending.Load() {
				return
			}
			samples = append(samples, sample{time.Since(began), p.slot, values})
			fmt.Fprintf(file, "\n%.0f,%d", time.Since(began).Seconds(), p.slot)
			for _, v := range values {
				fmt.Fprintf(file, ",%.1f", v)
			}
		})
	}
	return samples
}

// measure returns the values of gauges, in their order.
func (p *process) measure() (values [len(gauges)]float64, err error) {
	req, err := http.NewRequestWithContext(p.ctx, http.MethodGet, p.info.Metrics+"/metrics", nil)
	if err != nil {
		return values, err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return values, err
	}
	defer resp.Body.Close()
	metrics := map[string]string{}
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		name, number, _ := strings.Cut(lines.Text(), " ")
		metrics[name] = number
	}
	metric := func(name string) float64 {
		v, bad := strconv.ParseFloat(metrics[name], 64)
		if bad != nil {
			err = errors.Join(err, fmt.Errorf("the metric %s: %w", name, bad))
		}
		return v
	}
	// The collector's target follows what was live after its last run, and has none of the garbage since.
	values = [...]float64{
		metric("process_resident_memory_bytes") / mib, metric("go_memstats_next_gc_bytes") / mib,
		metric("go_goroutines"), metric("process_open_fds"), diskUse(p.run.folder(p.slot)) / mib,
	}
	return values, err
}

// diskUse counts blocks, since the store's logs are sparse files. One that goes meanwhile is left out.
func diskUse(dir string) (size float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil {
			size += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
		}
		return nil
	})
	return size
}
