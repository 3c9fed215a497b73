// Package demo plays a short story on three real nodes, and tells what they report.
//
// Its nodes stay on loopback, and every step waits on what a node says.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/worldnode/worldnode/state/value"
)

// stepTimeout is far more than a step needs. It turns a hang into a failure.
const stepTimeout = 30 * time.Second

// Line is one line of the story. The first and last have only Text.
type Line struct {
	Step   string `json:"step,omitempty"`
	Player string `json:"player,omitempty"`
	Text   string `json:"text"`
}

type story struct {
	owner, builder, visitor *player

	step    string
	tell    func(Line) error
	tellErr error
}

// Run plays the story, and stops at the first error, tell's included. It leaves nothing running or on disk.
func Run(ctx context.Context, log *slog.Logger, tell func(Line) error) (err error) {
	dir, err := os.MkdirTemp("", "worldnode-demo-")
	if err != nil {
		return fmt.Errorf("make the demo's temporary folder: %w", err)
	}
	cast := func(name string) *player {
		return &player{name: name, dir: filepath.Join(dir, name), log: log.With("player", name)}
	}
	s := &story{owner: cast("owner"), builder: cast("builder"), visitor: cast("visitor"), tell: tell}
	defer func() {
		err = errors.Join(err, s.visitor.stop(), s.builder.stop(), s.owner.stop(), os.RemoveAll(dir))
	}()

	for _, step := range []struct {
		name string
		play func(context.Context) error
	}{
		{"", s.start}, {"join", s.join}, {"move", s.move}, {"build", s.build}, {"refuse", s.refuse},
		{"travel", s.travel}, {"offline", s.offline}, {"collide", s.collide}, {"failover", s.failover}, {"agree", s.agree},
	} {
		s.step = step.name
		stepCtx, cancel := context.WithTimeout(ctx, stepTimeout)
		err := step.play(stepCtx)
		cancel()
		if s.tellErr != nil {
			return s.tellErr
		}
		if err != nil {
			return fmt.Errorf("the demo failed at the step %q: %w", cmp.Or(step.name, "start"), err)
		}
	}
	return nil
}

func (s *story) players() []*player { return []*player{s.owner, s.builder, s.visitor} }

// say tells a line about p, or about nobody if p is nil. Member ids are too long to read, so each becomes <its player>.
func (s *story) say(p *player, format string, args ...any) {
	line := Line{Step: s.step, Text: fmt.Sprintf(format, args...)}
	if p != nil {
		line.Player = p.name
	}
	for _, p := range s.players() {
		line.Text = strings.ReplaceAll(line.Text, p.id, "<"+p.name+">")
	}
	if s.tellErr == nil {
		s.tellErr = s.tell(line)
	}
}

// delivery is a write, as it reached another player.
type delivery struct {
	sighting
	took time.Duration // from before the call to the other's notification
}

// send writes a key, and waits until another player sees that value.
func send(ctx context.Context, from, to *player, key string, content any) (delivery, error) {
	v, err := value.From(content)
	if err != nil {
		return delivery{}, err
	}
	began := time.Now()
	if err := from.call(ctx, "set", params{"key": key, "value": v}, nil); err != nil {
		return delivery{}, err
	}
	w, err := to.await(ctx, key, func(w world) bool { return bytes.Equal(w.keys[key].Value, v) })
	return delivery{w.keys[key], w.keys[key].at.Sub(began)}, err
}

func millis(d time.Duration) string {
	ms := float64(d) / float64(time.Millisecond)
	if ms < 10 {
		return fmt.Sprintf("%.1f ms", ms)
	}
	return fmt.Sprintf("%.0f ms", ms)
}
