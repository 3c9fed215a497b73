package play

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/pause"
)

// The host's bots move as those of src/bots.ts do, which take over while it is away.
const (
	botRegistry, botPositions = "world:bots:registry:", "world:bots:pos:"

	botTick   = 50 * time.Millisecond
	botStride = 1.1 * float64(botTick) / float64(time.Second) // in metres, like the next three
	botTether = 4
	botRadius = 0.35
	botDrop   = 0.2
)

// pose is what a bot's keys hold. The position is of its feet.
type pose struct {
	Position [3]float64 `json:"position"`
	Heading  float64    `json:"heading"`
}

// RunBots is the host's game logic, and the whole of `worldnode demo bots`. Its variables say where the host is.
func RunBots(ctx context.Context) error {
	return remote.Simulate(ctx, remote.SimulateOptions{Prefix: "world:bots:"}, herd)
}

// herd moves one map's bots on from wherever they are, whoever put them there.
func herd(ctx context.Context, w *remote.World) error {
	for pause.For(ctx, botTick) == nil {
		for _, key := range w.Keys(botRegistry) {
			home, placed := poseAt(w, key)
			if !placed {
				continue
			}
			key = botPositions + strings.TrimPrefix(key, botRegistry)
			at, moved := poseAt(w, key)
			if !moved {
				at = home
			}
			next, err := stepBot(ctx, w, at, home)
			if refusal, ok := errors.AsType[*remote.Error](err); ok && refusal.Reason == "not_ready" { // its chunk is being built
				continue
			} else if err != nil {
				return err
			}
			w.Set(ctx, key, next)
		}
	}
	return nil
}

func poseAt(w *remote.World, key string) (p pose, ok bool) {
	entry, found := w.Get(key)
	return p, found && entry.Value.Decode(&p) == nil
}

// stepBot wanders, or turns for home if the bot has strayed, and lets the node's collision say how far it gets.
func stepBot(ctx context.Context, w *remote.World, at, home pose) (pose, error) {
	x, y, z := at.Position[0], at.Position[1]+botRadius, at.Position[2]
	turn := 12 * (rand.Float64() - 0.5)
	if dx, dz := home.Position[0]-x, home.Position[2]-z; math.Hypot(dx, dz) > botTether {
		turn = 3 * math.Sin(math.Atan2(dz, dx)-at.Heading)
	}
	heading := at.Heading + turn*botTick.Seconds()
	to := [3]float64{x + math.Cos(heading)*botStride, y - botDrop, z + math.Sin(heading)*botStride}
	var slid pose
	err := w.Call(ctx, "collision.slide", map[string]any{"from": [3]float64{x, y, z}, "to": to, "radius": botRadius}, &slid)
	if stuck := math.Hypot(slid.Position[0]-x, slid.Position[2]-z) < 0.6*botStride; stuck {
		heading++
	}
	slid.Position[1] -= botRadius
	slid.Heading = math.Mod(heading, 2*math.Pi)
	return slid, err
}
