package ingress

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// The test runs itself again, in a network namespace that has a virtual machines' bridge and a LAN.
func TestTheLANIsFoundByTheDefaultRoute(t *testing.T) {
	const inside = "WORLDNODE_TEST_IN_NAMESPACE"
	if os.Getenv(inside) == "" {
		if _, err := exec.LookPath("ip"); err != nil || os.Geteuid() != 0 {
			testenv.Skip(t, "a network namespace needs root and ip")
		}
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env, again.SysProcAttr = append(os.Environ(), inside+"=1"), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
		return
	}
	ip := exec.CommandContext(t.Context(), "ip", "-batch", "-")
	ip.Stdin = strings.NewReader(`link add wifi type veth peer name machines
		address add 192.168.122.1/24 dev machines
		address add 10.7.0.20/24 dev wifi
		link set machines up
		link set wifi up
		route add default via 10.7.0.1
`)
	if out, err := ip.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	// An interface is running only some time after it has been set up.
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		got, err := FindLAN()
		if got.String() == "10.7.0.20" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %v (%v), want 10.7.0.20", got, err)
		}
	}
}
