package pace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestALargeHeapGetsLessRoomUntilItShrinks(t *testing.T) {
	t.Setenv("GOGC", "")
	await := func(want uint64) {
		got := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
			if metrics.Read(got); got[0].Value.Uint64() == want {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("the heap may grow by %d%%, want %d%%", got[0].Value.Uint64(), want)
			}
		}
	}
	Heap()
	buffer := make([]byte, 5*headroom)
	await(minPercent)
	runtime.KeepAlive(buffer)
	await(maxPercent)
}
