//go:build !race

package lab_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/worldnode/worldnode/roles"
)

// The spy is a server of the lab's DHT that lists itself under every key that it sees, as if
// it were a member, and prints all that it is sent. It is this test's binary, run again.

// spyVariable has the addresses of the DHT that a process is to spy on.
const spyVariable = "WORLDNODE_SPY_ON"

const sawRequest, sawCall = "\nrequest ", "\ncall "

func runSpy(addrs string) {
	h, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/0.0.0.0/udp/4001/quic-v1"))
	if err != nil {
		panic(err)
	}
	h.SetStreamHandler("/worldnode/peer", func(s network.Stream) {
		_ = s.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
		hello, _ := io.ReadAll(s)
		_, _ = os.Stdout.WriteString(sawCall + string(hello))
		_, _ = s.Write([]byte{0, 0, 0, 1, 0xa0}) // a welcome
		_ = s.Close()
	})
	var bootstrap []peer.AddrInfo
	for addr := range strings.FieldsSeq(addrs) {
		info, _ := peer.AddrInfoFromString(addr)
		bootstrap = append(bootstrap, *info)
	}
	keys := make(chan []byte, 64)
	dht, err := kad.New(h, kad.Mode(kad.ModeServer), kad.BootstrapPeers(bootstrap...),
		kad.OnRequestHook(func(_ context.Context, _ network.Stream, request *pb.Message) {
			_, _ = os.Stdout.WriteString(sawRequest + string(request.GetKey()))
			if kind := request.GetType(); kind == pb.Message_ADD_PROVIDER || kind == pb.Message_GET_PROVIDERS {
				keys <- request.GetKey()
			}
		}))
	if err != nil {
		panic(err)
	}
	go func() {
		for key := range keys {
			_ = dht.Provide(context.Background(), cid.NewCidV1(cid.Raw, key), true) // the test fails if none works
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// spyLog is the path of what the spy prints.
type spyLog string

func (w *world) startSpy(t *testing.T) spyLog {
	log, err := os.Create(filepath.Join(t.TempDir(), "spied"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	var addrs []string
	for _, k := range w.kubos {
		addrs = append(addrs, k.Addrs()[0])
	}
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), spyVariable+"="+strings.Join(addrs, " ")), log, t.Output()
	in, _ := cmd.StdinPipe()
	if w.Server().Do(func() { err = cmd.Start() }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	return spyLog(log.Name())
}

// read fails until the spy has been both asked, as a server of the DHT, and called, as if it were a member.
func (path spyLog) read() ([]byte, error) {
	spied, err := os.ReadFile(string(path))
	if err == nil && (!bytes.Contains(spied, []byte(sawRequest)) || !bytes.Contains(spied, []byte(sawCall))) {
		err = errors.New("the spy has not been both asked and called")
	}
	return spied, err
}

func (path spyLog) wantNothingOf(t *testing.T, invites ...string) {
	spied, err := path.read()
	if err != nil {
		t.Fatal(err)
	}
	for _, invite := range invites {
		ticket, _ := roles.ParseTicket(invite)
		key := ticket.Key()
		for name, secret := range map[string][]byte{"room's id": ticket.Room[:], "invite's secret": ticket.Secret[:], "invite's key": key[:]} {
			if bytes.Contains(spied, secret) {
				t.Errorf("the spy has learned the %s", name)
			}
		}
	}
}
