package frozen

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// The wall is written whole by each batch, which is as large as one may be, and too large for one transaction of the store.
const (
	wall     = "state:wall:"
	wallKeys = 4096
)

// makeKilled keeps the folder of a process that was killed during its third batch, as late in that as can be hit.
func (r release) makeKilled(t *testing.T, binary string) {
	for share := 0.9; ; share *= 0.9 {
		if p := harness.New(t, 1, harness.Options{Binary: binary}).Peers[0]; killWhileWriting(t, p, share) {
			r.write(killedFolder, zipOf(p.Dir))
			return
		}
	}
}

// killWhileWriting kills a node once its third batch has taken a share of the second's time, and reports whether that went unanswered.
func killWhileWriting(t *testing.T, p *harness.Peer, share float64) bool {
	client := p.Dial(remote.Options{})
	must(client.EnterRoom(t.Context(), "Home"))
	paint := func(coat int) *remote.Call {
		writes := make([]map[string]any, wallKeys)
		for i := range writes {
			writes[i] = map[string]any{"key": wall + strconv.Itoa(i), "value": fmt.Sprintf("%0200d", coat)}
		}
		return client.Start(t.Context(), "batch", map[string]any{"writes": writes})
	}
	check(paint(1).Wait(t.Context(), nil))
	second, began := paint(2), time.Now()
	check(second.Wait(t.Context(), nil))
	took := time.Since(began)
	cut := paint(3)
	time.Sleep(time.Duration(share * float64(took)))
	p.Kill()
	return cut.Wait(t.Context(), nil) != nil
}

func TestAReleasedFolderThatWasKilledHasItsLastBatchWholeOrNotAtAll(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		client := dialClient(t, r.openSound(t, killedFolder))
		must(client.EnterRoom(t.Context(), "Home"))
		coats := map[string]int{}
		for _, e := range listAll(t, client, wall) {
			coats[strings.Trim(e.Value.String(), `"0`)]++
		}
		if len(coats) != 1 || coats["2"]+coats["3"] != wallKeys {
			t.Errorf("the keys of each batch number %v; the second was acknowledged, and the third under way", coats)
		}
	})
}
