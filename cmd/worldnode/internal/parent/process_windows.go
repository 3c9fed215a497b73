package parent

import (
	"errors"

	"golang.org/x/sys/windows"
)

// handle is signalled when its process ends.
type handle windows.Handle

func open(pid int) (process, error) {
	h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil, ErrGone
	}
	return handle(h), err
}

func (h handle) alive() bool {
	event, err := windows.WaitForSingleObject(windows.Handle(h), 0)
	return err != nil || event != windows.WAIT_OBJECT_0
}

func (h handle) close() { _ = windows.CloseHandle(windows.Handle(h)) }
