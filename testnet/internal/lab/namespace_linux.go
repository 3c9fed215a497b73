package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// namespace is a thread with a network of its own, and the lab's DNS names. Sockets
// that the thread opens, and processes that it starts, are in that network.
type namespace struct {
	lab    *Lab
	thread string // its id, by which ip names the namespace
	jobs   chan func()
}

func (l *Lab) namespace() *namespace {
	ns := &namespace{lab: l, jobs: make(chan func())}
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		for job := range ns.jobs {
			job()
		}
	}()
	l.tb.Cleanup(func() { close(ns.jobs) })
	ns.must("make a namespace", func() error {
		ns.thread = strconv.Itoa(unix.Gettid())
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS); err != nil {
			return err
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return err
		}
		if err := unix.Mount(l.resolver, "/etc/resolv.conf", "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
		return unix.Mount(l.hosts, "/etc/hosts", "", unix.MS_BIND, "")
	})
	ns.set("ipv6/conf/default/accept_dad", "0") // or a new interface is mute for a second or two
	ns.ip("link set lo up")
	return ns
}

func (ns *namespace) do(job func() error) error {
	done := make(chan error)
	ns.jobs <- func() { done <- job() }
	return <-done
}

// Do calls f on the namespace's thread.
func (ns *namespace) Do(f func()) {
	_ = ns.do(func() error {
		f()
		return nil
	})
}

func (ns *namespace) must(what string, job func() error) {
	if err := ns.do(job); err != nil {
		ns.lab.tb.Fatalf("%s: %v", what, err)
	}
}

func (ns *namespace) runScript(script, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(script)
	return ns.do(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s\n%s", program, err, out, script)
		}
		return nil
	})
}

// ip runs commands of iproute2, one a line.
func (ns *namespace) ip(format string, args ...any) {
	if err := ns.runScript(fmt.Sprintf(format, args...), "ip", "-batch", "-"); err != nil {
		ns.lab.tb.Fatal(err)
	}
}

func (ns *namespace) nft(format string, args ...any) {
	if err := ns.runScript(fmt.Sprintf(format, args...), "nft", "-f", "-"); err != nil {
		ns.lab.tb.Fatal(err)
	}
}

// DialContext connects from inside the namespace, to an IP address.
func (ns *namespace) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = ns.do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, strings.Replace(address, "localhost", "127.0.0.1", 1))
		return err
	})
	return conn, err
}
