//go:build !race

package socket

import (
	"io"
	"net"
	"os"
	"sync"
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
			c := &lean{Conn: conn, raw: raw}
			c.reading.try, c.writing.try = c.reading.read, c.writing.write
			return c
		}
	}
	return conn
}

// lean leaves waiting, deadlines and closing to the standard library.
type lean struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing call
}

func transfer(trap, fd uintptr, b []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&b[0])), uintptr(min(len(b), maxCall)))
		if errno != syscall.EINTR {
			return max(int(n), 0), errno
		}
	}
}

// call is the read or the write that is under way. It is kept with the connection, since a closure would be allocated for each.
type call struct {
	sync.Mutex
	try   func(fd uintptr) (ended bool)
	b     []byte
	done  int
	errno syscall.Errno
}

func (c *call) read(fd uintptr) bool {
	c.done, c.errno = transfer(syscall.SYS_READ, fd, c.b)
	return c.errno != syscall.EAGAIN
}

func (c *call) write(fd uintptr) bool {
	for c.errno = 0; c.errno == 0 && c.done < len(c.b); {
		var n int
		n, c.errno = transfer(syscall.SYS_WRITE, fd, c.b[c.done:])
		c.done += n
	}
	return c.errno != syscall.EAGAIN
}

// run has poll try the call until it has ended.
func (c *call) run(b []byte, poll func(func(uintptr) bool) error) (int, syscall.Errno, error) {
	c.Lock()
	defer c.Unlock()
	c.b, c.done, c.errno = b, 0, 0
	err := poll(c.try)
	c.b = nil
	return c.done, c.errno, err
}

func (c *lean) Read(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	n, errno, err := c.reading.run(b, c.raw.Read)
	if err == nil && errno == 0 && n == 0 {
		return 0, io.EOF
	}
	return n, c.explain("read", err, errno)
}

func (c *lean) Write(b []byte) (int, error) {
	n, errno, err := c.writing.run(b, c.raw.Write)
	return n, c.explain("write", err, errno)
}

func (c *lean) explain(op string, err error, errno syscall.Errno) error {
	if err != nil || errno == 0 {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
