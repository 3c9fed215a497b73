package hosting

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	// A host waits this long for its content if no member is in reach, and while one is, up to contentPatience.
	contentTimeout  = 3 * time.Second
	contentPatience = time.Minute
	contentInterval = 250 * time.Millisecond
	// contentGlance is how long a later look waits. What it has started to load goes on.
	contentGlance = 50 * time.Millisecond
)

// What Content.Content can be.
const (
	Loaded   = "loaded"
	Fallback = "fallback"
)

// Content is a host's map content, in its ready line.
type Content struct {
	Content         string `json:"content"`
	ChunksLoaded    int    `json:"chunks_loaded"`
	CollisionShapes int    `json:"collision_shapes"`
}

// loadContent loads the spawn of the room's first map and of those given. If that is
// not all there, it leaves what the room had, and is to be tried again.
func (h *Room) loadContent(ctx context.Context, maps []string, log *slog.Logger) {
	digest := h.Held.Status().Digest
	if digest == h.loadedAt {
		return
	}
	sum := Content{Content: Fallback}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append([]string{h.Held.StartMap()}, maps...)))) {
		c, err := h.Held.LoadContent(ctx, id)
		if err != nil && !errors.Is(err, node.ErrInvalid) {
			return
		}
		if err = cmp.Or(err, c.Problem); err != nil && err.Error() != h.warned {
			h.warned = err.Error()
			log.Warn("some of a map's content cannot be loaded", "room", h.Room, "room_name", h.Name, "map", id, "err", err)
		}
		if c.Written {
			sum = Content{Loaded, sum.ChunksLoaded + c.Chunks, sum.CollisionShapes + c.Shapes}
		}
	}
	h.Content, h.loadedAt = sum, digest
}

// AwaitContent loads each room's content, for as long as there is hope of it.
func AwaitContent(ctx context.Context, rooms []Room, maps []string, log *slog.Logger) {
	var loading sync.WaitGroup
	for i := range rooms {
		h := &rooms[i]
		ctx, cancel := context.WithTimeout(ctx, contentPatience)
		loading.Go(func() {
			defer cancel()
			h.Content.Content = Fallback
			h.loadContent(ctx, maps, log)
		})
		loading.Go(func() {
			defer cancel()
			for wait := contentTimeout; pause.For(ctx, wait) == nil && len(h.Held.Status().Peers) > 0; {
				wait = contentInterval
			}
		})
	}
	loading.Wait()
}

// Follow keeps each room's content and invite up to date until ctx ends. After a
// change it calls changed, with the content that the room had before.
func Follow(ctx context.Context, rooms []Room, maps []string, log *slog.Logger, changed func(h *Room, before Content)) {
	for pause.For(ctx, contentInterval) == nil {
		for i := range rooms {
			h := &rooms[i]
			before := h.Content
			glance, cancel := context.WithTimeout(ctx, contentGlance)
			h.loadContent(glance, maps, log)
			cancel()
			if h.dropClosedInvite(log) || h.Content != before {
				changed(h, before)
			}
		}
	}
}
