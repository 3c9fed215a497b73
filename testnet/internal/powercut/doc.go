// Package powercut cuts the power of a real node at random moments, and checks what its disk then holds.
//
// The node's folder is on a real file system, on a loop device. A cut takes an atomic copy of that
// device and mounts it in the original's place. Whatever was only in the page cache is not in the copy,
// as when a virtual machine is killed. What the device had been sent is in it, so a drive's
// own cache is not modelled. The node is alone, and so has nobody to repair from.
//
// It needs Linux and root, and is meant to run in a mount namespace of its own.
package powercut
