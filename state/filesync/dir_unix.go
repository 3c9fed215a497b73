//go:build unix

package filesync

import (
	"errors"
	"os"
	"syscall"
)

const openDirFlags = os.O_RDONLY

// cannotSyncDir are the answers of file systems, such as some on a network, that do not sync folders.
var cannotSyncDir = []error{errors.ErrUnsupported, syscall.EINVAL, syscall.EBADF}
