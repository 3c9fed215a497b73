package filesync

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// FlushFileBuffers needs a handle that can write, and only this flag gets one for a folder.
const openDirFlags = os.O_WRONLY | windows.O_FILE_FLAG_BACKUP_SEMANTICS

// cannotSyncDir are the answers of file systems, such as some on a network, that do not sync folders,
// and the answer for a folder that another program has opened for itself alone.
var cannotSyncDir = []error{
	errors.ErrUnsupported, windows.ERROR_INVALID_FUNCTION, windows.ERROR_INVALID_PARAMETER, windows.ERROR_INVALID_HANDLE,
	windows.ERROR_SHARING_VIOLATION,
}
