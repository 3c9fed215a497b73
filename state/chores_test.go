package state

import (
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

func (r *replica) work() Outcome {
	r.t.Helper()
	return r.update(func(u *Update) error {
		u.Work()
		return nil
	})
}

func (r *replica) finishChores() (outcomes []Outcome) {
	r.t.Helper()
	for r.Busy() {
		outcomes = append(outcomes, r.work())
	}
	return outcomes
}

func (r *replica) compact(how Compaction) {
	r.t.Helper()
	r.update(func(u *Update) error { return u.Compact(how) })
	r.finishChores()
	must(0, r.Chores().GaveUp)
}

func (r *replica) erasePrefix(prefix string) []byte {
	r.t.Helper()
	return r.update(func(u *Update) error { return u.ErasePrefix("m", prefix, false, 0) }).Written[0]
}

// takeLog accepts another's entries and current commits.
func (r *replica) takeLog(from *replica) Outcome {
	var raws [][]byte
	from.read(func(s *Snapshot) {
		for _, scope := range []string{"", "m"} {
			must(0, s.Stream(Span{Scope: scope}, nil, func(_ roles.ID, raw []byte) bool {
				raws = append(raws, raw)
				return true
			}))
		}
	})
	return r.update(func(u *Update) error {
		for i := range from.saved.Len() {
			e, _ := from.saved.Entry(i)
			must(0, u.AcceptEntry(e))
		}
		for _, c := range must(VerifyCommits(raws)) {
			_ = u.Accept(c, false) // some are void
		}
		return nil
	})
}

// deliveries returns another's checkpoints, a page at a time.
func deliveries(from *replica, early bool) (all []Delivery) {
	from.read(func(s *Snapshot) {
		for _, l := range s.offered() {
			part := Delivery{Checkpoint: l.ID, Manifest: l.Manifest}
			first, last := part, part
			first.First, first.Early, last.Last = true, early, true
			all = append(all, first)
			for page := range l.Pages {
				part.Pages = []checkpoint.Built{{Page: page, Raw: must(s.RawPage(page.ID))}}
				all = append(all, part)
			}
			all = append(all, last)
		}
	})
	return all
}

func (r *replica) deliver(d Delivery) Outcome {
	r.t.Helper()
	return r.update(func(u *Update) error { return u.Deliver(d) })
}

func (r *replica) pull(from *replica) []Outcome {
	outcomes := []Outcome{r.takeLog(from)}
	for _, d := range deliveries(from, false) {
		outcomes = append(outcomes, r.deliver(d))
	}
	return append(outcomes, r.finishChores()...)
}

// values returns every value with its tag and its writer, and checks that scans in both directions agree with Get.
func (r *replica) values() map[string]string {
	r.t.Helper()
	all := map[string]string{}
	r.read(func(s *Snapshot) {
		for _, scope := range []string{"", "m"} {
			var forward, backward []string
			must(0, s.Scan(scope, "", "", func(rec Record) bool {
				forward, all[rec.Key] = append(forward, rec.Key), shown(rec)
				if got := shown(r.get(rec.Key)); got != all[rec.Key] {
					r.t.Fatalf("%s is %s in a scan, and %s alone", rec.Key, all[rec.Key], got)
				}
				return true
			}))
			must(0, s.ScanReverse(scope, "", "", func(rec Record) bool {
				backward = append(backward, rec.Key)
				return true
			}))
			if slices.Reverse(backward); !slices.Equal(forward, backward) {
				r.t.Fatalf("a scan finds %v, and in reverse %v", forward, backward)
			}
		}
		must(0, s.Each(func(rec Record) bool {
			if rec.Value != nil && all[rec.Key] == "" {
				r.t.Fatalf("a scan misses %s", rec.Key)
			}
			return true
		}))
	})
	return all
}

func shown(rec Record) string {
	return fmt.Sprint(rec.Value, " ", rec.Tag, " ", rec.Writer.String()[46:])
}

func (r *replica) commitCount() (n uint64) {
	r.read(func(s *Snapshot) { n = s.Commits().Count })
	return n
}

func (r *replica) digest() (d Fingerprint) {
	r.read(func(s *Snapshot) { d = s.Digest() })
	return d
}

func items(from, to int, v any) (writes []Write) {
	for i := from; i < to; i++ {
		writes = append(writes, write(fmt.Sprintf("state:item:%05d", i), v))
	}
	return writes
}
