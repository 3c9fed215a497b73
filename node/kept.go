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
	saving.Go(func() { file.Run(ctx, keptSource{d}) })
	return func() {
		cancel()
		saving.Wait()
	}
}

// keptSource is a room's kept.Source.
type keptSource struct{ driver *driver.Driver }

func (s keptSource) Edition() uint64 { return driver.Query(s.driver, (*engine.Engine).KeptEdition) }

func (s keptSource) Keys() func() []state.KeptKey {
	return driver.Query(s.driver, (*engine.Engine).KeptKeys)
}
