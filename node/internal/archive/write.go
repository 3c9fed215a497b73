package archive

import (
	"bytes"
	"cmp"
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

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

// maxPending bounds a room's saves that are under way. Each holds a snapshot.
const maxPending = 16

// Options says how to save.
type Options struct {
	Partial   bool // leave out the linked blobs that cannot be had
	Scheduled bool
	Progress  save.Progress
}

// Saving is a save that has its snapshot and its turn.
type Saving struct {
	archive *Archive
	name    string
	snap    *state.Snapshot // nil once its values are written
	head    save.Header
	opts    Options
	linked  map[blob.ID]bool // false for one that cannot be had

	earlier <-chan struct{}
	done    chan struct{}
}

// Begin starts a save of a snapshot, which it takes over, under a name that
// save.CleanName gave. The caller holds the room's blobs until Finish has
// returned, and the room's lock from the snapshot to this call.
func (a *Archive) Begin(name string, snap *state.Snapshot, opts Options) (*Saving, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var err error
	switch {
	case a.loading:
		err = roles.NotReady.Errorf("a save is being loaded into the room; try again when it has been")
	case a.pending >= maxPending:
		err = roles.NotReady.Errorf("the room has its limit of %d saves under way; wait for one", maxPending)
	}
	if err != nil {
		snap.Release()
		return nil, err
	}
	w := &Saving{archive: a, name: name, snap: snap, opts: opts, linked: map[blob.ID]bool{}, earlier: a.latest, done: make(chan struct{})}
	w.head = save.Header{
		Room: snap.Members.Room, Name: snap.Members.Name, Time: a.Now(), Saver: a.Self,
		Table: snap.Members.Table, Digest: snap.Digest(), Scheduled: opts.Scheduled,
	}
	a.latest, a.pending = w.done, a.pending+1
	return w, nil
}

// Finish writes the save after those begun before it, and gives report the
// result before any later one starts. Ending ctx abandons it.
func (w *Saving) Finish(ctx context.Context, report func(Info, error)) {
	defer close(w.done)
	<-w.earlier
	info, err := w.run(ctx)
	w.archive.mu.Lock()
	w.archive.pending--
	w.archive.mu.Unlock()
	report(info, err)
}

func (w *Saving) run(ctx context.Context) (Info, error) {
	defer w.releaseSnapshot()
	a, name := w.archive, w.name
	stored, err := a.storedName(name)
	switch {
	case err != nil:
		return Info{}, err
	case stored == "":
		stored = name
	case norm.NFC.String(stored) != name:
		return Info{}, roles.Taken.Errorf("there is a save called %q, and Windows and macOS cannot tell %q from it; use that spelling to replace it, or choose another name", stored, name)
	}
	missing, err := w.fetchBlobs(ctx)
	if err != nil {
		return Info{}, err
	}
	draft, err := save.NewDraft(a.Dir)
	if err != nil {
		return Info{}, err
	}
	totals, err := w.write(ctx, draft, missing)
	if err != nil {
		return Info{}, errors.Join(err, draft.Discard())
	}
	info := Info{Name: stored, Path: a.path(stored), Size: draft.Size(), Header: w.head, Totals: totals}
	return info, draft.Keep(info.Path)
}

func (w *Saving) releaseSnapshot() {
	if w.snap != nil {
		w.snap.Release()
		w.snap = nil
	}
}

// fetchBlobs gets the linked blobs that this node lacks, and counts those that it could not.
func (w *Saving) fetchBlobs(ctx context.Context) (missing int, err error) {
	var lacking []blob.ID
	if err := w.snap.Linked(func(id blob.ID) bool {
		if _, seen := w.linked[id]; !seen {
			w.linked[id] = holdsSound(w.archive.Blobs, id)
			if !w.linked[id] {
				lacking = append(lacking, id)
			}
		}
		return len(w.linked) <= save.MaxBlobs && ctx.Err() == nil
	}); err != nil {
		return 0, err
	}
	if len(w.linked) > save.MaxBlobs {
		return 0, roles.TooLarge.Errorf("the room links to over %d blobs, which is the limit of a save", save.MaxBlobs)
	}

	workers, fetching := errgroup.WithContext(ctx)
	workers.SetLimit(blobWorkers)
	var mu sync.Mutex
	var done int64
	for _, id := range lacking {
		workers.Go(func() error {
			err := w.archive.room.Fetch(fetching, id)
			mu.Lock()
			defer mu.Unlock()
			w.linked[id], done = err == nil, done+1
			w.opts.Progress.Tell("fetching", done, int64(len(lacking)))
			if err == nil || errors.Is(err, roles.NotFound) || errors.Is(err, roles.Unreachable) {
				return nil
			}
			return cmp.Or(context.Cause(fetching), err)
		})
	}
	if err := workers.Wait(); err != nil {
		return 0, err
	}
	lacking = slices.DeleteFunc(lacking, func(id blob.ID) bool { return w.linked[id] })
	if len(lacking) > 0 && !w.opts.Partial {
		return 0, roles.NotReady.Errorf("no member in reach has %s; try again when one that does is online, or allow a partial save", nameBlobs(lacking))
	}
	return len(lacking), nil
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

func (w *Saving) write(ctx context.Context, to io.Writer, missing int) (save.Totals, error) {
	var err error
	if w.head.Lifetimes, err = w.snap.HasLifetimes(); err != nil {
		return save.Totals{}, err
	}
	out, err := save.NewWriter(watchedWriter{ctx, to}, w.head)
	if err != nil {
		return save.Totals{}, err
	}
	var keys int64
	scanErr := w.snap.EachValue(func(rec state.Record) bool {
		err = out.Value(save.Value{Map: rec.Map, Key: rec.Key, Value: rec.Value, Writer: rec.Writer, Expires: rec.Expires})
		keys++
		w.opts.Progress.Tell("keys", keys, 0)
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

func (w *Saving) writeBlobs(out *save.Writer) error {
	maps.DeleteFunc(w.linked, func(_ blob.ID, held bool) bool { return !held })
	meter := &blobMeter{progress: w.opts.Progress}
	for id := range w.linked {
		size, _ := w.archive.Blobs.Size(id)
		meter.total += size
	}
	for _, id := range slices.SortedFunc(maps.Keys(w.linked), func(a, b blob.ID) int { return bytes.Compare(a[:], b[:]) }) {
		file, size, err := w.archive.Blobs.Open(id)
		if err != nil {
			return err
		}
		if err = errors.Join(out.Blob(id, size, io.TeeReader(file, meter)), file.Close()); err != nil {
			return fmt.Errorf("save the blob %s: %w", id, err)
		}
	}
	return nil
}
