package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// Kubo is a node of IPFS's reference implementation, as they run on the public
// network: a server of the DHT, and a relay with the default limits.
type Kubo struct {
	Machine *Machine
	ID      string
	// Stop ends it without warning. Repeat calls do nothing.
	Stop func()
}

// Addrs returns its addresses, as --bootstrap takes them.
func (k *Kubo) Addrs() []string {
	return []string{
		fmt.Sprintf("/ip4/%s/udp/4001/quic-v1/p2p/%s", k.Machine.IP, k.ID),
		fmt.Sprintf("/ip6/%s/udp/4001/quic-v1/p2p/%s", k.Machine.IPv6, k.ID),
	}
}

// kuboSettings leave it nothing to call but the lab's other nodes.
var kuboSettings = map[string]any{
	"AutoConf.Enabled":                      false,
	"AutoTLS.Enabled":                       false,
	"DNS.Resolvers":                         map[string]any{},
	"Discovery.MDNS.Enabled":                false,
	"Ipns.DelegatedPublishers":              []string{},
	"Plugins.Plugins.telemetry.Config.Mode": "off",
	"Routing.DelegatedRouters":              []string{},
	"Swarm.DisableNatPortMap":               true,
	"Version.SwarmCheckEnabled":             false,
	"Addresses.API":                         []string{},
	"Addresses.Gateway":                     []string{},
	// It would otherwise wait for minutes, until others have confirmed that it can be reached.
	"Routing.Type":                     "dhtserver",
	"Internal.Libp2pForceReachability": "public",
}

// Kubos starts a network of so many. It skips the test if there is no `ipfs` on the PATH.
func (l *Lab) Kubos(n int) (kubos []*Kubo) {
	if _, err := exec.LookPath("ipfs"); err != nil {
		testenv.Skip(l.tb, "it needs Kubo's ipfs on the PATH")
	}
	earlier := []string{}
	for i := range n {
		algorithm := "ed25519"
		if i == 0 { // as the public bootstrap nodes have, and no member can
			algorithm = "rsa"
		}
		kubos = append(kubos, l.kubo(algorithm, earlier))
		earlier = append(earlier, kubos[i].Addrs()[0])
	}
	return kubos
}

func (l *Lab) kubo(algorithm string, bootstrap []string) *Kubo {
	k, dir := &Kubo{Machine: l.Server()}, l.tb.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command("ipfs", args...)
		cmd.Env = append(os.Environ(), "IPFS_PATH="+dir, "IPFS_TELEMETRY=off", "GOLOG_LOG_LEVEL=fatal")
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd
	}
	k.Machine.must("set Kubo up", func() (err error) {
		if out, err := command("init", "--empty-repo", "--profile", "autoconf-off", "--algorithm", algorithm).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		k.ID, err = configureKubo(filepath.Join(dir, "config"), bootstrap)
		return err
	})
	daemon := command("daemon")
	k.Machine.must("start Kubo", func() error {
		out, err := daemon.StdoutPipe()
		if daemon.Stderr = daemon.Stdout; err != nil {
			return err
		}
		if err := daemon.Start(); err != nil {
			return err
		}
		k.Stop = sync.OnceFunc(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
		l.tb.Cleanup(k.Stop)
		return awaitLine(out, "Daemon is ready")
	})
	return k
}

// configureKubo applies the lab's settings to a config file, and returns the node's id.
func configureKubo(path string, bootstrap []string) (id string, err error) {
	var config map[string]any
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		return "", err
	}
	config["Bootstrap"] = bootstrap
	for name, value := range kuboSettings {
		section, keys := config, strings.Split(name, ".")
		for _, key := range keys[:len(keys)-1] {
			if section[key] == nil {
				section[key] = map[string]any{}
			}
			section = section[key].(map[string]any)
		}
		section[keys[len(keys)-1]] = value
	}
	if text, err = json.Marshal(config); err != nil {
		return "", err
	}
	return config["Identity"].(map[string]any)["PeerID"].(string), os.WriteFile(path, text, 0o600)
}

func awaitLine(out io.Reader, want string) error {
	var said []string
	for lines := bufio.NewScanner(out); lines.Scan(); said = append(said, lines.Text()) {
		if lines.Text() == want {
			return nil
		}
	}
	return fmt.Errorf("it ended after saying:\n%s", strings.Join(said, "\n"))
}
