package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node"
)

const (
	// A host waits this long for its content if no member is in reach, and while one is, up to contentPatience.
	contentTimeout  = 3 * time.Second
	contentPatience = time.Minute
	contentInterval = 250 * time.Millisecond
	// contentGlance is how long a later look waits. What it has started to load goes on.
	contentGlance = 50 * time.Millisecond

	contentLoaded   = "loaded"
	contentFallback = "fallback"
)

// Content is a host's map content, in its ready line.
type Content struct {
	Content         string `json:"content"`
	ChunksLoaded    int    `json:"chunks_loaded"`
	CollisionShapes int    `json:"collision_shapes"`
}

func (c Content) describe() string {
	if c.Content == contentFallback {
		return "no chunks yet; a map that has none gets a flat floor"
	}
	return count(c.ChunksLoaded, "chunk") + " around the spawn, with " + count(c.CollisionShapes, "collision shape")
}

// loadContent loads the spawn of the room's first map and of those given. If that is
// not all there, it leaves what the room had, and is to be tried again.
func (h *hostedRoom) loadContent(ctx context.Context, maps []string, log *slog.Logger) {
	digest := h.room.Status().Digest
	if digest == h.loadedAt {
		return
	}
	sum := Content{Content: contentFallback}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append([]string{h.room.StartMap()}, maps...)))) {
		c, err := h.room.LoadContent(ctx, id)
		if err != nil && !errors.Is(err, node.ErrInvalid) {
			return
		}
		if err = cmp.Or(err, c.Problem); err != nil && err.Error() != h.warned {
			h.warned = err.Error()
			log.Warn("some of a map's content cannot be loaded", "room", h.Room, "room_name", h.Name, "map", id, "err", err)
		}
		if c.Written {
			sum = Content{contentLoaded, sum.ChunksLoaded + c.Chunks, sum.CollisionShapes + c.Shapes}
		}
	}
	h.Content, h.loadedAt = sum, digest
}

// awaitContent loads each room's content, for as long as there is hope of it.
func awaitContent(ctx context.Context, rooms []hostedRoom, maps []string, log *slog.Logger) {
	var loading sync.WaitGroup
	for i := range rooms {
		h := &rooms[i]
		ctx, cancel := context.WithTimeout(ctx, contentPatience)
		loading.Go(func() {
			defer cancel()
			h.Content.Content = contentFallback
			h.loadContent(ctx, maps, log)
		})
		loading.Go(func() {
			defer cancel()
			for wait := contentTimeout; sleep(ctx, wait) == nil && len(h.room.Status().Peers) > 0; {
				wait = contentInterval
			}
		})
	}
	loading.Wait()
}

// followContent calls changed whenever a room's content has, until ctx ends.
func followContent(ctx context.Context, rooms []hostedRoom, maps []string, log *slog.Logger, changed func()) {
	for sleep(ctx, contentInterval) == nil {
		for i := range rooms {
			h := &rooms[i]
			before := h.Content
			glance, cancel := context.WithTimeout(ctx, contentGlance)
			h.loadContent(glance, maps, log)
			if cancel(); h.Content != before {
				log.Info("a room's content has changed", "room", h.Room, "room_name", h.Name, "content", h.describe())
				changed()
			}
		}
	}
}
