//go:build unix

package pace

import (
	"syscall"
	"time"
)

// CPUTime returns the processor time that this process has used, or 0 if the system will not say.
func CPUTime() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
