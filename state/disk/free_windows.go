package disk

import "golang.org/x/sys/windows"

const errNoSpace, errNoQuota = windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL

// Free returns the bytes that can still be written under dir.
func Free(dir string) (free uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	return free, err
}
