package pause

import "time"

var epoch = time.Now()

// UntilTick returns the time until the process's age is next a multiple of period. That is above 0, and at most period.
//
// Waking up costs an idle process far more than a tick's work does. Timers that are set by this, with periods
// that divide each other, expire together, and so share one wake-up: timer coalescing.
func UntilTick(period time.Duration) time.Duration { return period - time.Since(epoch)%period }

// Ticker ticks at the moments of UntilTick. Whoever receives from C calls Again for the next tick.
type Ticker struct {
	C      <-chan time.Time
	timer  *time.Timer
	period time.Duration
}

// NewTicker returns a Ticker whose first tick comes within period.
func NewTicker(period time.Duration) Ticker {
	timer := time.NewTimer(UntilTick(period))
	return Ticker{timer.C, timer, period}
}

// Again asks for one more tick.
func (t Ticker) Again() { t.timer.Reset(UntilTick(t.period)) }

// Stop withdraws the tick that has been asked for.
func (t Ticker) Stop() { t.timer.Stop() }
