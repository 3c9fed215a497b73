//go:build !linux && !darwin && !windows

package parent

import "errors"

func open(int) (process, error) {
	return nil, errors.New("another process can be watched only on Linux, macOS and Windows")
}
