package frozen

import (
	"bytes"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

const privateRow = `
[[route]]
prefix = "hand:"
channel = "durable"
role = "peer"
map_scope = ""
author = ["hand:"]
read = "author"
`

// makeHost keeps a host's folder that has every kind of record which makeRoom's lacks, with its save, its export and a guest's credential.
func (r release) makeHost(t *testing.T) {
	names := []string{"Host", "Heir", "Lost", "Found"}
	peers := harness.New(t, len(names), harness.Options{Configure: func(i int, opts *node.Options) {
		if opts.Name, opts.Dedicated = names[i], i == 0; i > 0 {
			opts.Listen = []string{"none"} // so the folder has no port that a later test would call
		}
	}})
	hostNode, heirNode, lostNode := peers.Peers[0], peers.Peers[1], peers.Peers[2]
	settle := func() {
		for range 2 { // to the host, and then on from it
			for _, p := range peers.Peers[1:] {
				peers.Settle(hostNode, p)
			}
		}
	}
	peers.Room = must(hostNode.Node().CreateRoom(roomName, node.RoomOptions{Routes: must(routes.Parse([]byte(routes.DefaultText() + privateRow)))})).ID()
	invite := hostNode.Invite("peer")
	for _, p := range peers.Peers[1:] {
		p.Join(invite)
	}
	host, heir, lost := playerOn(t, hostNode, peers.Room), playerOn(t, heirNode, peers.Room), playerOn(t, lostNode, peers.Room)
	visitor := must(remote.DialGuest(t.Context(), remote.Endpoint{API: serveGuests(t, hostNode.Node()), Invite: invite, Name: "Guest"}, remote.Options{Game: true}))
	guest := playerWith(t, visitor, peers.Room)

	host("room.transfer", `{"member":"Heir"}`)
	settle()
	heir("room.transfer", `{"member":"Host"}`)
	lost("set", `{"key":"world:objects:%s:hut","value":"moved to its successor"}`, lostNode.ID)
	settle()
	host("room.settings", `{"failover":"host","member_quota":5000000}`)
	hostNode.HTTP(http.MethodPut, "maps/cave/manifest", strings.NewReader(`{"chunk_size":32}`))
	hostNode.HTTP(http.MethodPut, "maps/cave/chunks/0,0,0", strings.NewReader(frozenChunk))
	heir("map.enter", `{"map":"cave"}`)
	settle()

	// Each kind of write is made twice: once to be restated in the checkpoint, and once to stay a commit.
	play := func(age string, x int) {
		host("set", `{"key":"state:%s:gold","value":100}`, age)
		host("batch", `{"writes":[{"key":"state:%s:drops:1","value":1},{"key":"state:%[1]s:erased","value":1},`+
			`{"key":"state:%[1]s:lasting","value":1,"ttl_s":3600},{"key":"state:%[1]s:expired","value":1,"ttl_s":50}]}`, age)
		host("set", `{"key":"hand:%s:%s","value":"the host's own"}`, hostNode.ID, age)
		host("set", `{"key":"hand:%s:%s","value":"dealt to the guest"}`, visitor.Member(), age)
		settle()
		heir("add", `{"key":"state:%s:gold","amount":5}`, age)
		heir("add", `{"key":"state:visits","amount":1}`)
		heir("batch", `{"writes":[{"key":"state:%s:gold","add":-30,"min":0},{"key":"state:%[1]s:till","add":30}]}`, age)
		heir("batch", `{"expect":[{"key":"state:%s:sword","version":""}],"writes":[{"key":"state:%[1]s:sword","value":"taken"}]}`, age)
		heir("erase", `{"key":"state:%s:erased"}`, age)
		heir("erase_prefix", `{"prefix":"state:%s:drops:"}`, age)
		heir("set", `{"key":"hand:%s:%s","value":"sealed from the host"}`, heirNode.ID, age)
		heir("cells.set", `{"cells":[{"at":[%d,0,0],"tile":null},{"at":[%[1]d,5,0],"tile":{"id":9,"solid":true}}]}`, x)
		guest("set", `{"key":"state:%s:signed","value":"by the guest"}`, age)
		guest("add", `{"key":"state:visits","amount":1}`)
		settle()
	}
	play("restated", 0)
	host("room.compact", `{}`)
	settle()
	play("committed", 1)
	host("member.replace", `{"member":"Lost","with":"Found"}`)
	host("set", `{"key":"room:bots:pos:bat","value":{"$v3":[1,2,3]}}`)
	check(visitor.Close())
	for _, p := range peers.Peers[1:] {
		p.Stop()
	}

	hostNode.Restart()
	save := playerOn(t, hostNode, peers.Room)("save.create", `{"name":"frozen"}`)["path"].(string)
	var export bytes.Buffer
	must(node.ExportSave(t.Context(), save, &export, node.ExportOptions{}))
	r.write("host.wnsave", []byte(read(save)))
	r.write("host.jsonl", export.Bytes())
	r.write("host-invite.txt", []byte(hostNode.Invite("peer")+"\n"))
	r.write("credential.txt", []byte(visitor.Guest()+"\n"))
	r.write(hostFolder, zipOf(hostNode.Dir))
}

// serveGuests returns the address at which it does.
func serveGuests(t *testing.T, n *node.Node) string {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	server := must(sidecar.StartGuests(n, sidecar.GuestOptions{Listener: listener}))
	t.Cleanup(func() { check(server.Close()) })
	return "ws://" + listener.Addr().String() + sidecar.APIPath
}

func (r release) serveHost(t *testing.T) (*node.Node, sidecar.Info) {
	return r.serve(t, node.Options{Dir: r.unpack(t, hostFolder), Offline: true, Dedicated: true})
}

func toHost(t *testing.T, r release) *wire {
	_, info := r.serveHost(t)
	return dialSocket(t, info)
}

// asGuest has the guest's credential stand for the token.
func asGuest(t *testing.T, r release) *wire {
	n, _ := r.serveHost(t)
	return dialSocket(t, sidecar.Info{API: serveGuests(t, n), Token: strings.TrimSpace(read(r.path("credential.txt")))})
}
