package kv

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// othersBits is none, because a file here takes its rights from its folder.
const othersBits = 0

// flushView hands the changed pages of a mapping to their file. It starts at a page's first byte.
func flushView(view []byte) error {
	return os.NewSyscallError("FlushViewOfFile", windows.FlushViewOfFile(uintptr(unsafe.Pointer(&view[0])), uintptr(len(view))))
}
