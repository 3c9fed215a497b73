package sidecar

import (
	"strconv"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

// BenchmarkSet writes 100-byte values over loopback, with the client in the same
// process. The node is offline, so a realtime write is nearly all sidecar.
func BenchmarkSet(b *testing.B) {
	for _, encoding := range []string{"cbor", "json"} {
		for _, route := range [][2]string{{"realtime", "player:pos:"}, {"durable", "state:"}} {
			for _, inFlight := range []int{1, 256} {
				b.Run(encoding+"/"+route[0]+"/"+strconv.Itoa(inFlight), func(b *testing.B) {
					benchmarkSet(b, remote.Options{JSON: encoding == "json"}, route[1], inFlight)
				})
			}
		}
	}
}

func benchmarkSet(b *testing.B, opts remote.Options, prefix string, inFlight int) {
	ctx, info := b.Context(), offline(b).Info()
	c, err := remote.Dial(ctx, info.API, info.Token, opts)
	check(b, err)
	defer c.Close()
	_, err = c.EnterRoom(ctx, "")
	check(b, err)
	v, err := value.From(strings.Repeat("v", 100))
	check(b, err)
	type params struct {
		Key   string      `json:"key"`
		Value value.Value `json:"value"`
	}
	calls := make([]*remote.Call, inFlight)
	b.ReportAllocs()
	b.ResetTimer()
	for i := range b.N + inFlight {
		if i >= inFlight {
			if err := calls[i%inFlight].Wait(ctx, nil); err != nil {
				b.Fatal(err)
			}
		}
		if i < b.N {
			calls[i%inFlight] = c.Start(ctx, "set", params{prefix + strconv.Itoa(i%1000), v})
		}
	}
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sets/s")
}

// BenchmarkClaimAndMessage makes a claim, its release and a message on a node that is alone, so it is nearly all sidecar.
func BenchmarkClaimAndMessage(b *testing.B) {
	ctx, info := b.Context(), offline(b).Info()
	c, err := remote.Dial(ctx, info.API, info.Token, remote.Options{})
	check(b, err)
	defer c.Close()
	_, err = c.EnterRoom(ctx, "")
	check(b, err)
	chest, message := obj{"name": "chest"}, obj{"to": "room", "value": 1}
	b.ReportAllocs()
	for b.Loop() {
		check(b, c.Call(ctx, "claim", chest, nil))
		check(b, c.Call(ctx, "release", chest, nil))
		check(b, c.Call(ctx, "message.send", message, nil))
	}
}
