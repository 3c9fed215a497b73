package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/worldnode/worldnode/testnet/testenv"
)

const (
	// asCommand makes the test binary act as worldnode.
	asCommand = "TEST_AS_WORLDNODE"
	// patience only turns a hang into a failure.
	patience = 60 * time.Second
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	testenv.Overlap(4)
	os.Exit(m.Run())
}

// buffer can be read while a process writes to it.
type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}

// process is one run of worldnode. It is killed when its test ends.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr buffer
	done           chan struct{}
}

// folder is a data folder, which does not exist until a command makes it.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, filepath.Join(t.TempDir(), "data")} }

// command prepares a process on the folder, always on loopback.
func (f folder) command(args ...string) *process {
	self, err := os.Executable()
	if err != nil {
		f.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, self, args...), t: f.t, done: make(chan struct{})}
	p.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WORLDNODE_") })
	p.Env = append(p.Env, asCommand+"=1", "WORLDNODE_DATA="+f.dir, "WORLDNODE_LOOPBACK=true", "GORACE=atexit_sleep_ms=0")
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) env(vars ...string) *process {
	p.Env = append(p.Env, vars...)
	return p
}

func (p *process) input(text string) *process {
	p.Stdin = strings.NewReader(text)
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.Wait() // exits looks at the state
	}()
	p.t.Cleanup(func() { <-p.done })
	return p
}

// exits runs the process if need be, and checks how it ends.
func (p *process) exits(code int) *process {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	if <-p.done; p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%.80q: %v, want exit code %d\nstdout: %s\nstderr: %s", p.Args[1:], p.ProcessState, code, &p.stdout, &p.stderr)
	}
	return p
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	if err := p.Process.Signal(s); errors.Is(err, os.ErrProcessDone) {
		p.t.Fatalf("the process had ended before %v", s)
	} else if err != nil {
		testenv.Skip(p.t, "cannot send %v here: %v", s, err)
	}
	return p
}

// shows waits until one of the process's outputs holds text.
func (p *process) shows(output *buffer, text string) *process {
	p.t.Helper()
	for !strings.Contains(output.String(), text) {
		select {
		case <-p.done:
			if !strings.Contains(output.String(), text) {
				p.t.Fatalf("%.80q ended without showing %q\nstdout: %s\nstderr: %s", p.Args[1:], text, &p.stdout, &p.stderr)
			}
		case <-time.After(5 * time.Millisecond):
		}
	}
	return p
}

func (p *process) prints(text string) *process { p.t.Helper(); return p.shows(&p.stdout, text) }
func (p *process) notes(text string) *process  { p.t.Helper(); return p.shows(&p.stderr, text) }

// ok runs a command that must succeed, and returns its output.
func (f folder) ok(args ...string) string {
	f.t.Helper()
	return f.command(args...).exits(exitOK).stdout.String()
}

// serve starts run or host, and waits for its ready line.
func (f folder) serve(args ...string) (*process, ready) {
	f.t.Helper()
	p := f.command(append(args, "--json")...).start().prints("\n")
	return p, decode[ready](f.t, p.stdout.String())
}

// refuses runs a command that must fail for that reason, naming the cause, with nothing on stdout.
func (f folder) refuses(reason, cause string, args ...string) failure {
	f.t.Helper()
	return f.command(append(args, "--json")...).exits(exitFailed).failure(reason, cause)
}

func (p *process) failure(reason, cause string) failure {
	p.t.Helper()
	lines := strings.Split(strings.TrimSpace(p.stderr.String()), "\n")
	got := decode[map[string]failure](p.t, lines[len(lines)-1])["error"]
	if got.Reason != reason || !strings.Contains(got.Message, cause) || p.stdout.String() != "" {
		p.t.Errorf("%.80q gave %+v and the output %q, want %s and %q", p.Args[1:], got, &p.stdout, reason, cause)
	}
	return got
}

func (f folder) statusPath() string { return filepath.Join(f.dir, "status.json") }

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func absent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s should not exist (%v)", path, err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a file.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// withAndWithoutNode runs a test on an idle folder that has a room called Castle, and on one that is being hosted.
func withAndWithoutNode(t *testing.T, test func(t *testing.T, f folder, running bool)) {
	t.Parallel()
	for name, running := range map[string]bool{"running": true, "stopped": false} {
		t.Run(name, func(t *testing.T) {
			if !running {
				testenv.Long(t) // each command opens the folder afresh, as it does in many other tests
			}
			t.Parallel()
			f := newFolder(t)
			if host, _ := f.serve("host", "--room", "Castle", "--name", "Keeper"); !running {
				host.signal(syscall.SIGTERM).exits(exitOK)
			}
			test(t, f, running)
		})
	}
}
