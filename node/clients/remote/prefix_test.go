package remote_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func TestAnErasedPrefixGoesFromTheMirrorAtOnce(t *testing.T) {
	ctx, w := t.Context(), startMachine(t).world(remote.Options{})
	check(t, w.Set(ctx, "state:bag:a", 1).Wait(ctx, nil))
	w.Set(ctx, "state:bag:b", 2)
	erased, after := w.ErasePrefix(ctx, "state:bag:"), w.Set(ctx, "state:bag:a", 3)
	same(t, w.Keys(""), []string{"state:bag:a"})
	check(t, errors.Join(erased.Wait(ctx, nil), after.Wait(ctx, nil)))
	wantReason(t, w.ErasePrefix(ctx, "").Wait(ctx, nil), "invalid")
	w.hears("state:bag:a=1", "state:bag:b=2", "state:bag:a=gone state:bag:b=gone", "state:bag:a=3") // with no echo
}

func TestThousandsOfErasedKeysDoNotComeBackWithTheAnswer(t *testing.T) {
	ctx, w := t.Context(), startMachine(t).world(remote.Options{})
	for batch := range 5 {
		writes := make([]remote.Write, 4000)
		for i := range writes {
			writes[i] = remote.Write{Key: fmt.Sprint("state:", batch, ":", i), Value: i}
		}
		check(t, w.BatchIf(ctx, nil, writes...).Wait(ctx, nil))
	}
	check(t, w.ErasePrefix(ctx, "state:").Wait(ctx, nil))
	same(t, len(w.Keys("")), 0)
}
