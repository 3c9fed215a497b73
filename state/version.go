package state

import "time"

// Version orders the writes to one key, as a hybrid logical clock does. It is microseconds since
// 1970 on the writer's clock, or one more than the key's highest version if that is later. So a
// write always beats those that its writer had seen, however wrong the clocks are.
type Version uint64

// century is how far ahead of the local clock a version may be, so that there
// is always room above the highest one.
const century = Version(100 * 365 * 24 * time.Hour / time.Microsecond)

// NextVersion returns the version of a write made now, after seeing held.
func NextVersion(now time.Time, held Version) Version { return max(clock(now), held+1) }

func clock(now time.Time) Version { return Version(max(now.UnixMicro(), 0)) }

// Time returns when the writer's clock said that the write was made, or later
// if it had to pass a version from a faster clock.
func (v Version) Time() time.Time { return time.UnixMicro(int64(v)) }

// horizon returns the highest version that is accepted now.
func horizon(now time.Time) Version { return clock(now) + century }
