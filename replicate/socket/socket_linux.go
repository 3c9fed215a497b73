//go:build !race

package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// maxCall bounds how long one call keeps its thread from Go's scheduler.
const maxCall = 256 << 10

// Lean takes over conn. One that is not a TCP socket comes back as it is.
func Lean(conn net.Conn) net.Conn {
	if tcp, ok := conn.(interface {
		syscall.Conn
		SetNoDelay(bool) error
	}); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &lean{conn, raw}
		}
	}
	return conn
}

// lean leaves waiting, deadlines and closing to the standard library.
type lean struct {
	net.Conn
	raw syscall.RawConn
}

func transfer(call, fd uintptr, b []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&b[0])), uintptr(min(len(b), maxCall)))
		if errno != syscall.EINTR {
			return max(int(n), 0), errno
		}
	}
}

func (c *lean) Read(b []byte) (n int, err error) {
	if len(b) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = c.raw.Read(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_READ, fd, b)
		return errno != syscall.EAGAIN
	})
	if err == nil && errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return n, c.explain("read", err, errno)
}

func (c *lean) Write(b []byte) (written int, err error) {
	var errno syscall.Errno
	err = c.raw.Write(func(fd uintptr) bool {
		for errno = 0; errno == 0 && written < len(b); {
			var n int
			n, errno = transfer(syscall.SYS_WRITE, fd, b[written:])
			written += n
		}
		return errno != syscall.EAGAIN
	})
	return written, c.explain("write", err, errno)
}

func (c *lean) explain(op string, err error, errno syscall.Errno) error {
	if err != nil || errno == 0 {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
