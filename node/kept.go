package node

import (
	"context"
	"sync"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/kept"
	"github.com/worldnode/worldnode/state"
)

// keepSaving has a host's kept keys saved, until stop saves them a last time.
func keepSaving(file *kept.File, d *driver.Driver) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var saving sync.WaitGroup
	saving.Go(func() {
		file.Run(ctx, func() func() []state.KeptKey { return driver.Query(d, (*engine.Engine).KeptKeys) })
	})
	return func() {
		cancel()
		saving.Wait()
	}
}
