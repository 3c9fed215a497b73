package disk

import (
	"errors"

	"github.com/worldnode/worldnode/roles"
)

// Explain gives the system's own word for a full disk or quota the reason roles.DiskFull.
func Explain(err error) error {
	if roles.ReasonOf(err) == "" && (errors.Is(err, errNoSpace) || errors.Is(err, errNoQuota)) {
		return roles.DiskFull.Errorf("the disk is full: %w; free some space", err)
	}
	return err
}
