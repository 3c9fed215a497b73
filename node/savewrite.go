package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/save"
)

// maxPendingSaves bounds a room's saves that are under way. Each holds a snapshot.
const maxPendingSaves = 16

// Progress is told how far a save or a load has come, often, and never by two
// goroutines at once. The stages "reading", "checking" and "blobs" count bytes,
// "fetching" counts blobs, and "comparing" and "keys" count keys. total is 0 if it is not known.
type Progress = save.Progress

// SaveOptions says how to save.
type SaveOptions struct {
	// Partial leaves out the linked blobs that no member in reach has. Without it they are ErrNotReady.
	Partial  bool
	Progress Progress

	scheduled bool
}

// Save writes the route table, every map's durable values and the blobs that
// they link to into one file, while play goes on. A save of that name is
// replaced, atomically. Any member may save.
func (r *Room) Save(ctx context.Context, name string, opts SaveOptions) (SaveInfo, error) {
	return r.StartSave(ctx, name, opts).Wait(context.Background())
}

// StartSave is Save without the wait. The save holds the writes that had reached
// the disk when it returned. A room's saves are written in the order started,
// and ending ctx abandons this one.
func (r *Room) StartSave(ctx context.Context, name string, opts SaveOptions) *Later[SaveInfo] {
	name, err := save.CleanName(name)
	if err != nil {
		return failed[SaveInfo](err)
	}
	s, release := r.saves(), r.guardBlobs()
	r.mu.Lock()
	if err := r.checkSaveable(s); err != nil {
		r.mu.Unlock()
		release()
		return failed[SaveInfo](err)
	}
	defer r.mu.Unlock()
	w := &saver{room: r, snap: r.snapshot(), opts: opts, linked: map[blob.ID]bool{}}
	w.head = save.Header{
		Room: r.id, Name: w.snap.Members.Name, Time: r.node.now(), Saver: r.node.self.Member(),
		Table: w.snap.Members.Table, Digest: w.snap.Digest(), Scheduled: opts.scheduled,
	}
	result, earlier := newLater[SaveInfo](), s.latest
	s.latest, s.pending = result.Done(), s.pending+1
	r.spawn(func() {
		<-earlier
		info, err := w.run(ctx, name)
		release()
		r.mu.Lock()
		s.pending--
		r.mu.Unlock()
		result.settle(info, err)
	})
	return result
}

// checkSaveable needs r.mu.
func (r *Room) checkSaveable(s *roomSaves) error {
	switch {
	case r.closed:
		return errLeft
	case r.notes.Joining:
		return ErrNotReady.Errorf("the room has not finished arriving, so a save would lack part of it; try again when it has")
	case s.loading:
		return ErrNotReady.Errorf("a save is being loaded into the room; try again when it has been")
	case s.pending >= maxPendingSaves:
		return ErrNotReady.Errorf("the room has its limit of %d saves under way; wait for one", maxPendingSaves)
	}
	return nil
}

// saver writes one snapshot to a file.
type saver struct {
	room   *Room
	snap   *state.Snapshot // nil once its values are written
	head   save.Header
	opts   SaveOptions
	linked map[blob.ID]bool // false for one that cannot be had
}

func (w *saver) run(ctx context.Context, name string) (SaveInfo, error) {
	defer w.releaseSnapshot()
	r := w.room
	stored, err := r.storedName(name)
	switch {
	case err != nil:
		return SaveInfo{}, err
	case stored == "":
		stored = name
	case norm.NFC.String(stored) != name:
		return SaveInfo{}, ErrTaken.Errorf("there is a save called %q, and Windows and macOS cannot tell %q from it; use that spelling to replace it, or choose another name", stored, name)
	}
	missing, err := w.fetchBlobs(ctx)
	if err != nil {
		return SaveInfo{}, err
	}
	draft, err := save.NewDraft(r.SaveDir())
	if err != nil {
		return SaveInfo{}, err
	}
	totals, err := w.write(ctx, draft, missing)
	if err != nil {
		return SaveInfo{}, errors.Join(err, draft.Discard())
	}
	info := r.saveInfo(stored, w.head, totals)
	info.Size = draft.Size()
	return info, draft.Keep(info.Path)
}

func (w *saver) releaseSnapshot() {
	if w.snap != nil {
		w.snap.Release()
		w.snap = nil
	}
}

// fetchBlobs gets the linked blobs that this node lacks, and counts those that it could not.
func (w *saver) fetchBlobs(ctx context.Context) (missing int, err error) {
	r := w.room
	var lacking []blob.ID
	if err := w.snap.Linked(func(id blob.ID) bool {
		if _, seen := w.linked[id]; !seen {
			if w.linked[id] = holdsSound(r.blobs, id); !w.linked[id] {
				lacking = append(lacking, id)
			}
		}
		return len(w.linked) <= save.MaxBlobs && ctx.Err() == nil
	}); err != nil {
		return 0, err
	}
	if len(w.linked) > save.MaxBlobs {
		return 0, ErrTooLarge.Errorf("the room links to over %d blobs, which is the limit of a save", save.MaxBlobs)
	}

	fetching, stop := within(ctx, r.ctx, errLeft)
	defer stop()
	workers, fetching := errgroup.WithContext(fetching)
	workers.SetLimit(hoardWorkers)
	var mu sync.Mutex
	var done int64
	for _, id := range lacking {
		workers.Go(func() error {
			err := r.fetch(fetching, "", id)
			mu.Lock()
			defer mu.Unlock()
			w.linked[id], done = err == nil, done+1
			if w.opts.Progress.Tell("fetching", done, int64(len(lacking))); err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrUnreachable) {
				return nil
			}
			return causeOr(fetching, err)
		})
	}
	if err := workers.Wait(); err != nil {
		return 0, err
	}
	lacking = slices.DeleteFunc(lacking, func(id blob.ID) bool { return w.linked[id] })
	if len(lacking) > 0 && !w.opts.Partial {
		return 0, ErrNotReady.Errorf("no member in reach has %s; try again when one that does is online, or allow a partial save", nameBlobs(lacking))
	}
	return len(lacking), nil
}

// causeOr returns why ctx has ended, if it has and there is an error, and otherwise err.
func causeOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func nameBlobs(ids []blob.ID) string {
	const named = 8
	var names []string
	for _, id := range ids[:min(len(ids), named)] {
		names = append(names, id.String())
	}
	switch {
	case len(ids) == 1:
		return "the linked blob " + names[0]
	case len(ids) > named:
		names = append(names, fmt.Sprintf("and %d more", len(ids)-named))
	}
	return "the linked blobs " + strings.Join(names, ", ")
}

func (w *saver) write(ctx context.Context, to io.Writer, missing int) (save.Totals, error) {
	out, err := save.NewWriter(watchedWriter{ctx, to}, w.head)
	if err != nil {
		return save.Totals{}, err
	}
	var keys int64
	scanErr := w.snap.Each(func(rec state.Record) bool {
		if rec.Value != nil {
			err = out.Value(save.Value{Map: rec.Map, Key: rec.Key, Value: rec.Value, Writer: rec.Writer})
			keys++
			w.opts.Progress.Tell("keys", keys, 0)
		}
		return err == nil
	})
	w.releaseSnapshot()
	if err = errors.Join(err, scanErr); err == nil {
		err = w.writeBlobs(out)
	}
	if err != nil {
		return save.Totals{}, err
	}
	return out.End(missing)
}

func (w *saver) writeBlobs(out *save.Writer) error {
	maps.DeleteFunc(w.linked, func(_ blob.ID, held bool) bool { return !held })
	meter := &blobMeter{progress: w.opts.Progress}
	for id := range w.linked {
		size, _ := w.room.blobs.Size(id)
		meter.total += size
	}
	for _, id := range slices.SortedFunc(maps.Keys(w.linked), func(a, b blob.ID) int { return bytes.Compare(a[:], b[:]) }) {
		file, size, err := w.room.blobs.Open(id)
		if err != nil {
			return err
		}
		if err = errors.Join(out.Blob(id, size, io.TeeReader(file, meter)), file.Close()); err != nil {
			return fmt.Errorf("save the blob %s: %w", id, err)
		}
	}
	return nil
}

// watchedWriter fails once its context has ended.
type watchedWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w watchedWriter) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	return w.to.Write(p)
}

// blobMeter tells of the bytes written to it. It is safe for concurrent use.
type blobMeter struct {
	progress    Progress
	mu          sync.Mutex
	done, total int64
}

func (m *blobMeter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(len(p))
	m.progress.Tell("blobs", m.done, m.total)
	return len(p), nil
}
