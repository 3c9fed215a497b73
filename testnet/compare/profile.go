package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// profile starts a node's CPU profile, if profiles were asked for. stop ends it, and
// takes a heap profile too. The files of one span are numbered, and pprof adds them up:
//
//	go tool pprof DIR/join-joiner.cpu.*
func (n *sidecar) profile(span string) (stop func()) {
	t := n.t
	if t.profiles == "" {
		return func() {}
	}
	host := strings.TrimPrefix(n.Metrics, "http://")
	cpu := t.request(host, fmt.Sprint("profile?seconds=", int(trialTimeout.Seconds())))
	t.sleep(10 * time.Millisecond) // the node does not say when it has begun
	return func() {
		// The handler ends a profile when it has read to the end of the connection, and still answers.
		t.check(cpu.CloseWrite())
		t.saveAnswer(cpu, span+".cpu")
		t.saveAnswer(t.request(host, "heap?gc=1"), span+".heap")
	}
}

// profiles returns what starts the profiles of several nodes, each under the name of its span.
func profiles(nodes map[string]*sidecar) func() (stop func()) {
	return func() func() {
		var stops []func()
		for span, n := range nodes {
			stops = append(stops, n.profile(span))
		}
		return func() {
			for _, stop := range stops {
				stop()
			}
		}
	}
}

// launchProfiled is launch with a profile from as early as the node listens.
func (t *trial) launchProfiled(dir, span string) (n *sidecar, stop func()) {
	if t.profiles == "" {
		return t.launch("run", dir), func() {}
	}
	// The ready line would name a port too late.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	t.check(err)
	host := free.Addr().String()
	t.check(free.Close())
	n = t.launch("run", dir, "--metrics", host)
	n.Metrics = "http://" + host
	return n, n.profile(span)
}

func (t *trial) request(host, profile string) *net.TCPConn {
	var conn net.Conn
	t.await("the node to listen at "+host, func() bool {
		var err error
		conn, err = new(net.Dialer).DialContext(t.ctx, "tcp", host)
		return err == nil
	})
	t.atEnd(func() { _ = conn.Close() })
	_, err := fmt.Fprintf(conn, "GET /debug/pprof/%s HTTP/1.1\r\nHost: %s\r\n\r\n", profile, host)
	t.check(err)
	return conn.(*net.TCPConn)
}

func (t *trial) saveAnswer(conn net.Conn, name string) {
	defer conn.Close()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	t.check(err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	t.check(err)
	if answer.StatusCode != http.StatusOK {
		t.failf("profile: %s: %s", answer.Status, body)
	}
	for i := 1; ; i++ {
		path := filepath.Join(t.profiles, fmt.Sprintf("%s-%s.%d", t.name, name, i))
		if _, err := os.Stat(path); err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				t.check(err)
			}
			t.check(os.WriteFile(path, body, 0o600))
			return
		}
	}
}
