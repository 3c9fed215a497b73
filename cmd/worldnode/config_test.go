package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/config"
)

// configured is a command that has its data folder from a config file. Should that fail, the default folder is a temporary one.
func configured(t *testing.T, file string, args ...string) *process {
	home := t.TempDir()
	return folder{t: t}.command(append(args, "--config", file)...).env("HOME="+home, "XDG_DATA_HOME="+home, "LocalAppData="+home)
}

func TestOneConfigFileServesAHostAndTheCommandsBesideIt(t *testing.T) {
	t.Parallel()
	file := tempFile(t, "\ufeff"+strings.ReplaceAll(`
		data = 'worlds\one'
		Name = "Keeper"
		room = ["Castle", "Arena, east"]
		map = "cave"
		routes = "table.toml"
		status_file = "ready.json"
		json = true
		room-limit = "2GiB"
		starter = "for run alone.wnsave"
	`, "\n", "\r\n"))
	dir := filepath.Dir(file)
	must(os.WriteFile(filepath.Join(dir, "table.toml"), []byte(ownTable), 0o600))
	host := configured(t, file, "host").start().prints("\n").notes("line=10 setting=starter")
	r := decode[ready](t, readFile(t, filepath.Join(dir, "ready.json")))
	if len(r.Rooms) != 2 || r.Rooms[1].Name != "Arena, east" {
		t.Fatalf("the ready line is %s", &host.stdout)
	}
	contains(t, folder{t, filepath.Join(dir, "worlds", "one")}.ok("status"), "Keeper", r.API)

	// They take neither the host's rooms, maps and table, nor its form of output.
	configured(t, file, "status").exits(exitOK).prints("running, at " + r.API)
	configured(t, file, "routes", "explain", "doors:1").exits(exitOK).prints(`"Castle"`).prints("doors:*")
	configured(t, file, "set", "doors:1", "open", "--json").exits(exitOK).prints(`"map":"default"`)
	host.signal(syscall.SIGTERM).exits(exitOK)
	folder{t: t}.command("get", "doors:1").env("WORLDNODE_CONFIG=" + file).exits(exitOK).prints("open")
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	t.Parallel()
	file := tempFile(t, "name = 'File'\nroom = ['A', 'B']\nmetrics = '127.0.0.1:0'\nlog-level = 'error'")
	p := newFolder(t).command("host", "--config", file, "--room", "Typed").env("WORLDNODE_ROOM=Variable", "WORLDNODE_NAME=Variable").start().prints("Ready")
	p.prints(`"Variable"`).prints("/metrics").prints(`Created the room "Typed"`).signal(syscall.SIGTERM).exits(exitOK)
	equal(t, "rooms", strings.Count(p.stdout.String(), "Created"), 1)
	equal(t, "log", p.stderr.String(), "")
}

func TestABadConfigFileNamesItsLineAndLeavesNoFolder(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	for text, cause := range map[string]string{
		"\nmetircs = 'a'":                     "line 2: there is no setting \"metircs\"; did you mean metrics?",
		"ttl = '1d'":                          `line 1: there is no setting "ttl"`,
		"config = 'other.toml'":               `line 1: there is no setting "config"`,
		"loopback = 'no'":                     "line 1: loopback must be true or false", // though a variable beats it
		"room-limit = 'lots'\nsave-keep = ''": "500MB or 1.5GiB\nline 2: save-keep must be a whole number",
		"[host]\nroom = 'A'":                  "line 1: the file has no sections",
		strings.Repeat("#", config.MaxSize+1): "limit of 256 KiB",
	} {
		file := tempFile(t, text)
		for _, command := range []string{"host", "version"} {
			contains(t, f.command(command, "--config", file, "--json").exits(exitUsage).failure("invalid", cause).Message, file)
		}
	}
	f.command("host", "--config", filepath.Join(t.TempDir(), "none.toml")).exits(exitUsage).notes("cannot read the config file")
	f.command("host", "--config", t.TempDir()).exits(exitUsage).notes("cannot read the config file")
	absent(t, f.dir)
}

func TestSizesAreReadWithTheirUnits(t *testing.T) {
	for text, want := range map[string]byteSize{
		"0": 0, "1234567": 1234567, "500MB": 500e6, "500 mb": 500e6, " 2GiB ": 2 << 30, "1.5gib": 3 << 29, "2G": 2e9, "64Ki": 64 << 10, "1025KiB": 1025 << 10,
	} {
		var size, again byteSize
		must(size.Set(text))
		must(again.Set(size.String()))
		equal(t, text, size, want)
		equal(t, size.String(), again, want)
	}
	for _, text := range []string{"", "-1MB", "1,5GB", "1.5", "MB", "2 gigs", "1e9", "8192PiB", "99999999999999999999999"} {
		if new(byteSize).Set(text) == nil {
			t.Errorf("%q was taken as a size", text)
		}
	}
}
