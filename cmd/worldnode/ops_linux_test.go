package main

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/worldnode/worldnode/testnet/testenv"
)

func TestTheUnitRunsTheExampleConfig(t *testing.T) {
	t.Parallel()
	unit, example := readFile(t, "../../docs/guides/worldnode.service"), readFile(t, "../../docs/guides/worldnode.toml")
	contains(t, unit, "\nType=notify\n", "\nStateDirectory=worldnode\n", "\nStandardOutput=null\n", " AF_NETLINK")
	equal(t, "a status that stops restarts, which a crash may have", strings.Contains(unit, "RestartPreventExitStatus"), false)
	contains(t, example, `data = "/var/lib/worldnode"`)

	// Only the places change: to a folder and to ports that are the test's.
	f := newFolder(t)
	example = strings.NewReplacer("/var/lib/worldnode", f.dir, "0.0.0.0", "127.0.0.1", "/4001", "/0", ":9410", ":0").Replace(example)
	file := tempFile(t, example)
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=/usr/local/bin/worldnode (.*) --config /etc/worldnode/worldnode.toml$`).FindStringSubmatch(unit)[1])

	socket := "@" + filepath.Base(filepath.Dir(filepath.Dir(file))) // a path may be too long for one
	manager, err := net.ListenPacket("unixgram", socket)
	must(err)
	defer manager.Close()
	hears := func(want string) {
		t.Helper()
		state := make([]byte, 64)
		must(manager.SetReadDeadline(time.Now().Add(patience)))
		n, _, _ := manager.ReadFrom(state)
		equal(t, "the state", string(state[:n]), want)
	}

	p := configured(t, file, append(command, "--loopback")...).env("NOTIFY_SOCKET=" + socket).start()
	hears("READY=1")
	r := decode[ready](t, readFile(t, f.statusPath()))
	answers(t, r.Metrics+"/healthz", http.StatusOK, "ok")
	invite := configured(t, file, "invite").exits(exitOK).stdout.String()
	contains(t, newFolder(t).ok("join", invite), "World")
	p.signal(syscall.SIGTERM).exits(exitOK)
	hears("STOPPING=1")
	for _, record := range records(t, p) {
		equal(t, record["msg"].(string), record["level"], "INFO")
	}

	// What the example has commented out must be understood too.
	whole := regexp.MustCompile(`(?m)^( *)# ([a-z-]+ = |")`).ReplaceAllString(example, "$1$2")
	contains(t, whole, "\npprof = true")
	configured(t, tempFile(t, whole), "version").exits(exitOK)
}

func TestRootLeavesNoFileInAStoppedServicesFolder(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can give a folder to another user")
	}
	const service = 54321
	f := newFolder(t)
	each := func(visit func(path string) error) {
		must(filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, _ error) error { return visit(path) }))
	}
	host, _ := f.serve("host")
	must(os.Chown(filepath.Join(f.dir, "format"), service, service))
	f.ok("set", "state:a", "1") // the running node does the writing
	backup := tempFile(t, f.ok("identity", "export", "-"))
	host.signal(syscall.SIGTERM).exits(exitOK)

	each(func(path string) error { return os.Chown(path, service, service) })
	for _, args := range [][]string{{"status"}, {"set", "state:a", "2"}, {"host"}, {"identity", "import", backup}} {
		f.refuses("forbidden", "sudo -u '#54321'", args...)
	}
	each(func(path string) error {
		var stat syscall.Stat_t
		err := syscall.Stat(path, &stat)
		equal(t, "the owner of "+path, stat.Uid, service)
		return err
	})
}
