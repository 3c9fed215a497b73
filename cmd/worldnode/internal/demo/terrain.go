package demo

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/chunk"
)

const (
	hillChunks = 2
	wolfKey    = "world:bots:pos:wolf"
)

// hill is one chunk of ground that rises by a metre in every eight along x.
func hill(x int) chunk.Chunk {
	low, high := float32(4*x), float32(4*x+4)
	return chunk.Chunk{Size: chunk.DefaultSize, Heightfield: &chunk.Heightfield{Columns: 2, Rows: 2, Heights: []float32{low, high, low, high}}}
}

// putChunk writes a chunk of the first map as JSON, as a game would.
func (p *player) putChunk(ctx context.Context, at chunk.Coord, c chunk.Chunk) error {
	body, err := c.MarshalJSON()
	if err != nil {
		return err
	}
	if err := p.client.HTTPCall(ctx, http.MethodPut, roomName, remote.MapPath("default", "chunks/"+at.String()), bytes.NewReader(body), nil); err != nil {
		return fmt.Errorf("the %s's chunk: %w", p.name, err)
	}
	return nil
}

type ray struct {
	Hit   bool       `json:"hit"`
	Point [3]float64 `json:"point"`
}

func (p *player) castDown(ctx context.Context, x float64) (r ray, err error) {
	err = p.call(ctx, "collision.raycast", params{"from": []float64{x, 20, 4}, "to": []float64{x, -20, 4}}, &r)
	if err == nil && !r.Hit {
		err = fmt.Errorf("the %s's ray went through the hill", p.name)
	}
	return r, err
}

func (s *story) collide(ctx context.Context) error {
	last := chunk.Coord{hillChunks - 1, 0, 0}
	for x := range hillChunks {
		if err := s.owner.putChunk(ctx, chunk.Coord{int32(x), 0, 0}, hill(x)); err != nil {
			return err
		}
	}
	if _, err := s.builder.await(ctx, "the hill", func(w world) bool { return w.keys[last.Key()].Value != nil }); err != nil {
		return err
	}
	r, err := s.builder.castDown(ctx, 44)
	s.say(s.builder, "cast a ray at the owner's new hill of %d chunks, and hit %.1f", hillChunks, r.Point)
	return err
}

func (s *story) failover(ctx context.Context) error {
	if _, err := send(ctx, s.owner, s.builder, wolfKey, []int{12, 3}); err != nil {
		return err
	}
	if _, err := s.builder.awaitStatus(ctx, "the owner to serve", func(st remote.RoomStatus) bool { return st.Simulator == s.owner.id }); err != nil {
		return err
	}
	// The first ray may have been answered by the owner, while the chunk was on its way.
	for s.builder.call(ctx, "collision.point", params{"at": []int{44, 1, 4}, "wait_s": 0}, nil) != nil && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
	began := time.Now()
	if err := s.owner.node.Block(s.builder.id, s.visitor.id); err != nil {
		return err
	}
	s.say(s.owner, "was the authority and ran the wolf, and lost its network")
	if _, err := s.builder.awaitStatus(ctx, "a successor", func(st remote.RoomStatus) bool { return st.Simulator == s.builder.id }); err != nil {
		return err
	}
	took := time.Since(began)
	w, err := s.builder.await(ctx, "the wolf as its own", func(w world) bool { return w.keys[wolfKey].Writer == s.builder.id })
	if err != nil {
		return err
	}
	r, err := s.builder.castDown(ctx, 44)
	if err != nil {
		return err
	}
	s.say(s.builder, "took over in %s: the wolf is still at %s, and the ray hits %.1f", millis(took), w.keys[wolfKey].Value, r.Point)
	return s.owner.node.Block()
}
