package demo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

const (
	frameRate = 30
	strides   = 30
	tiles     = 1000

	roomName   = "Castle"
	gravityKey = "world:settings:gravity"
	skyKey     = "world:sky:time"
	tilePrefix = "world:terrain:tile:"
)

func (s *story) positionKey() string { return "player:pos:" + s.builder.id }
func (s *story) towerKey() string    { return "world:objects:" + s.builder.id + ":tower" }

func (s *story) start(ctx context.Context) error {
	began := time.Now()
	for _, p := range s.players() {
		if err := p.start(ctx); err != nil {
			return err
		}
	}
	s.say(nil, "Started %d nodes on loopback in %s, each with its own identity, disk and WebSocket client.", len(s.players()), millis(time.Since(began)))
	return nil
}

func (s *story) join(ctx context.Context) error {
	var room remote.Place
	if err := s.owner.call(ctx, "room.create", params{"name": roomName}, &room); err != nil {
		return err
	}
	if err := s.owner.call(ctx, "batch", params{"writes": []params{{"key": gravityKey, "value": 9.8}, {"key": skyKey, "value": "dusk"}}}, nil); err != nil {
		return err
	}
	s.say(s.owner, "created the room %q, and is its %s", room.Name, room.Role)

	for _, invited := range []struct {
		*player
		role string
	}{{s.builder, "peer"}, {s.visitor, "read-only"}} {
		var made struct {
			Invite string `json:"invite"`
		}
		if err := s.owner.call(ctx, "invite.create", params{"role": invited.role, "uses": 1}, &made); err != nil {
			return err
		}
		began := time.Now()
		if err := invited.call(ctx, "room.join", params{"invite": made.Invite}, &room); err != nil {
			return err
		}
		if room.Role != invited.role {
			return fmt.Errorf("the %s was invited as %s, and admitted as %s", invited.name, invited.role, room.Role)
		}
		s.say(invited.player, "joined by the invite %.6s…%s as %s, in %s", made.Invite, made.Invite[len(made.Invite)-6:], room.Role, millis(time.Since(began)))
	}
	for _, p := range s.players() {
		if _, err := p.awaitStatus(ctx, "everyone to be linked", func(st remote.RoomStatus) bool { return len(st.Peers) == 2 }); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) move(ctx context.Context) (err error) {
	frames := time.NewTicker(time.Second / frameRate)
	defer frames.Stop()
	var last delivery
	var delays []time.Duration
	for i := 1; i <= strides; i++ {
		<-frames.C
		if last, err = send(ctx, s.builder, s.visitor, s.positionKey(), value.Vec3{float64(i) / 2, 0, 4}); err != nil {
			return err
		}
		delays = append(delays, last.took)
	}
	slices.Sort(delays)
	s.say(s.builder, "walked %d steps at %d Hz on %s (%s)", strides, frameRate, last.Key, last.Channel)
	s.say(s.visitor, "saw all %d, %s later at the median, ending at %s", len(delays), millis(delays[len(delays)/2]), last.Value)
	return nil
}

func (s *story) build(ctx context.Context) error {
	tower, err := send(ctx, s.builder, s.visitor, s.towerKey(), params{"height": 12})
	if err != nil {
		return err
	}
	if tower.Writer != s.builder.id {
		return fmt.Errorf("the tower arrived as the work of %s", tower.Writer)
	}
	s.say(s.builder, "placed %s = %s (%s)", tower.Key, tower.Value, tower.Channel)
	s.say(s.visitor, "saw it %s later, signed by %s", millis(tower.took), tower.Writer)
	return nil
}

func (s *story) refuse(ctx context.Context) error {
	err := s.builder.call(ctx, "set", params{"key": gravityKey, "value": 0}, nil)
	refusal, ok := errors.AsType[*remote.Error](err)
	switch {
	case err == nil:
		return errors.New("a peer was allowed to change the room's settings")
	case !ok || refusal.Reason != string(node.ErrForbidden):
		return err
	}
	var now struct {
		Value value.Value `json:"value"`
	}
	if err := s.builder.call(ctx, "get", params{"key": gravityKey}, &now); err != nil {
		return err
	}
	s.say(s.builder, "tried to turn gravity off, and it is still %s:", now.Value)
	s.say(nil, "%s", refusal.Message)
	return nil
}

func (s *story) travel(ctx context.Context) error {
	const cave = "cave"
	before, err := s.visitor.await(ctx, "the sky", func(w world) bool { return w.keys[skyKey].Value != nil })
	if err != nil {
		return err
	}
	if err := s.visitor.call(ctx, "map.enter", params{"map": cave}, nil); err != nil {
		return err
	}
	after, err := s.visitor.await(ctx, "the new map", func(w world) bool { return w.mapID == cave })
	if err != nil {
		return err
	}
	kept := slices.Sorted(maps.Keys(after.keys))
	evicted := slices.DeleteFunc(slices.Sorted(maps.Keys(before.keys)), func(key string) bool { return slices.Contains(kept, key) })
	if !slices.Equal(evicted, []string{s.towerKey(), skyKey}) || !slices.Equal(kept, []string{s.positionKey(), gravityKey}) {
		return fmt.Errorf("the change of map evicted %q and kept %q", evicted, kept)
	}
	s.say(s.visitor, "went from the map %q to %q", before.mapID, after.mapID)
	s.say(nil, "evicted  %s", strings.Join(evicted, ", "))
	s.say(nil, "kept     %s", strings.Join(kept, ", "))
	return nil
}

func (s *story) offline(ctx context.Context) error {
	if err := s.builder.stop(); err != nil {
		return err
	}
	if _, err := s.visitor.await(ctx, "the builder leave", func(w world) bool { return w.keys[s.positionKey()].Value == nil }); err != nil {
		return err
	}
	s.say(s.builder, "stopped, and the visitor saw %s go", s.positionKey())

	writes := []params{{"key": skyKey, "value": "night"}}
	for i := range tiles {
		writes = append(writes, params{"key": fmt.Sprint(tilePrefix, i), "value": "stone"})
	}
	if err := s.owner.call(ctx, "batch", params{"writes": writes}, nil); err != nil {
		return err
	}
	s.say(s.owner, "meanwhile laid %d tiles and changed the sky", tiles)

	began := time.Now()
	if err := s.builder.start(ctx); err != nil {
		return err
	}
	if err := s.builder.call(ctx, "room.enter", params{}, nil); err != nil {
		return err
	}
	tilesIn := func(w world) (n int) {
		for key := range w.keys {
			if strings.HasPrefix(key, tilePrefix) {
				n++
			}
		}
		return n
	}
	w, err := s.builder.await(ctx, "its tower and what it had missed", func(w world) bool {
		return tilesIn(w) == tiles && w.keys[skyKey].Value.String() == `"night"` && w.keys[s.towerKey()].Value != nil
	})
	if err != nil {
		return err
	}
	s.say(s.builder, "restarted and caught up in %s: %d tiles, the sky %s, its own tower", millis(time.Since(began)), tilesIn(w), w.keys[skyKey].Value)
	return nil
}

func (s *story) agree(ctx context.Context) error {
	var want remote.RoomStatus
	if err := s.owner.call(ctx, "room.status", params{}, &want); err != nil {
		return err
	}
	for _, p := range s.players() {
		got, err := p.awaitStatus(ctx, "the digests to be equal", func(st remote.RoomStatus) bool { return st.Digest == want.Digest })
		if err != nil {
			return err
		}
		s.say(p, "digest %s", got.Digest)
	}
	s.step = ""
	s.say(nil, "All %d nodes hold the same world. To start your own: worldnode host", len(s.players()))
	return nil
}
