package frozen

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

var newRelease = flag.String("release", "", "record this build's folders, saves, invites and transcripts under this new `VERSION`")

// TestRecordARelease is first, and not parallel, so the other tests of the same run replay what it makes.
func TestRecordARelease(t *testing.T) {
	if *newRelease == "" {
		return
	}
	r := release(filepath.Join(releases, *newRelease))
	check(os.MkdirAll(releases, 0o755))
	if err := os.Mkdir(string(r), 0o755); err != nil {
		t.Fatalf("%v; what a release made is never recorded again", err)
	}
	whole := false
	defer func() {
		if !whole {
			check(os.RemoveAll(string(r)))
		}
	}()
	r.makeKilled(t, must(harness.Build(t.TempDir())))
	r.makeHost(t)
	blob := r.makeRoom(t) // last, since it notes the time
	for name, c := range r.conversations() {
		script := strings.ReplaceAll(read("testdata/scripts/"+c.script), "$BLOB", blob)
		r.write(name, r.record(c.start(t, r), script, name == "cbor.txt"))
	}
	whole = !t.Failed()
}

func (r release) write(name string, data []byte) { check(os.WriteFile(r.path(name), data, 0o644)) }

// player makes calls whose parameters are JSON text.
type player func(method, params string, args ...any) map[string]any

func playerOn(t *testing.T, p *harness.Peer, room string) player {
	return playerWith(t, p.Dial(remote.Options{Game: true}), room)
}

func playerWith(t *testing.T, client *remote.Client, room string) player {
	call := func(method, params string, args ...any) (result map[string]any) {
		if err := client.Call(t.Context(), method, must(value.FromJSON(fmt.Appendf(nil, params, args...))), &result); err != nil {
			t.Fatalf("%s %s: %v", method, params, err)
		}
		return result
	}
	call("room.enter", `{"room":%q}`, room)
	return call
}

const frozenChunk = `{"size":32,
	"layers":[{"name":"ground","min":[0,0,0],"dim":[3,1,1],"palette":[{"id":7,"color":"#808080ff","solid":true}],"cells":[1,1,0]}],
	"meshes":[{"name":"ramp","vertices":[[4,0,4],[4,0,8],[8,2,4]],"indices":[0,1,2]}],
	"objects":[{"id":"gate","class":"door","position":[10,0,3],"yaw":90,"properties":{"locked":true}}]}`

// makeRoom plays a short story, keeps what the owner is left with, and returns the id of a blob.
func (r release) makeRoom(t *testing.T) (blob string) {
	names := []string{"Owner", "Mod", "Cheat", "Friend"}
	net := harness.New(t, len(names), harness.Options{Configure: func(i int, opts *node.Options) {
		if opts.Name = names[i]; i > 0 {
			opts.Listen = []string{"none"} // so the folder has no port that a later test would call
		}
	}})
	ownerNode, modNode, cheatNode := net.Peers[0], net.Peers[1], net.Peers[2]
	settle := func() {
		for _, p := range net.Peers[1:] {
			net.Settle(ownerNode, p)
		}
	}
	net.Room = must(ownerNode.Node().CreateRoom("First", node.RoomOptions{})).ID()
	invite := ownerNode.Invite("peer")
	for _, p := range net.Peers[1:] {
		p.Join(invite)
	}
	owner, mod, cheat := playerOn(t, ownerNode, net.Room), playerOn(t, modNode, net.Room), playerOn(t, cheatNode, net.Room)
	owner("room.settings", `{"name":%q}`, roomName)
	owner("member.set_role", `{"member":"Mod","role":"mod"}`)
	owner("member.set_host", `{"member":"Mod","host":true}`)
	owner("invite.revoke", `{"id":%q}`, owner("invite.create", `{"role":"admin","uses":1}`)["id"])
	var stored struct{ CID string }
	check(json.Unmarshal(ownerNode.HTTP(http.MethodPost, "blobs", strings.NewReader("the bytes of a blob")), &stored))
	ownerNode.HTTP(http.MethodPut, "maps/cave/manifest", strings.NewReader(`{"chunk_size":32,"spawn":[0.5,1,0.5]}`))
	ownerNode.HTTP(http.MethodPut, "maps/cave/chunks/0,0,0", strings.NewReader(frozenChunk))
	owner("set", `{"key":"state:every","value":[null,true,-7,1.5,"tëxt",{"$bytes":"AQI="},{"$i64":"9007199254740993"},{"$cid":%q},`+
		`{"$v3":[1,2,3]},{"$tag":[1000,"a"]},{"$map":[[1,"a"]]},{"$$own":{}}]}`, stored.CID)
	owner("batch", `{"writes":[{"key":"state:door","value":"shut"},{"key":"state:erased","value":1},{"key":"world:sky:time","value":"noon"}]}`)
	owner("erase", `{"key":"state:erased"}`)
	settle()
	mod("set", `{"key":"state:door","value":"open"}`)
	mod("map.enter", `{"map":"cave"}`)
	mod("set", `{"key":"world:sky:time","value":"night"}`)
	mod("set", `{"key":"world:bots:registry:bat","value":{"position":[1,2,1]}}`)
	cheat("set", `{"key":"state:kept","value":"before the ban"}`)
	settle()

	// The ban keeps what the mod has seen, and sets aside what only the owner has.
	net.Partition([]*harness.Peer{ownerNode, cheatNode})
	cheat("set", `{"key":"state:late","value":"unseen by the ban"}`)
	net.Settle(ownerNode, cheatNode)
	mod("member.ban", `{"member":"Cheat"}`)
	cheatNode.Stop()
	net.Heal()
	net.Settle(ownerNode, modNode)
	for _, p := range net.Peers[1:] {
		p.Stop()
	}

	// A restart puts all that in a table. The folder is then copied as a crash would leave it, with the rest in a log.
	ownerNode.Restart()
	owner = playerOn(t, ownerNode, net.Room)
	owner("set", `{"key":"state:logged","value":"after the restart"}`)
	r.write("room.wnsave", []byte(read(owner("save.create", `{"name":"frozen"}`)["path"].(string))))
	r.write("identity.txt", []byte(owner("identity.export", `{}`)["identity"].(string)))
	r.write("invite.txt", []byte(ownerNode.Invite("peer")+"\n"))
	r.write("time.txt", []byte(time.Now().UTC().Format(time.RFC3339)+"\n"))
	r.write(playerFolder, zipOf(ownerNode.Dir))
	return stored.CID
}

func zipOf(dir string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			_, err = must(archive.Create(name)).Write([]byte(read(filepath.Join(dir, name))))
		}
		return err
	}))
	check(archive.Close())
	return packed.Bytes()
}

// record takes what follows a request to end with its answer and a silence.
func (r release) record(w *wire, script string, inCBOR bool) (transcript []byte) {
	const silence = 250 * time.Millisecond
	// Paths vary anyway. What stands in for the temporary folder is as long, since CBOR counts it.
	temporary := regexp.MustCompile(regexp.QuoteMeta(filepath.Join(os.TempDir(), "TestRecordARelease")) + `\d+`)
	note := func(mark string, frame []byte) {
		frame = temporary.ReplaceAllFunc(frame, func(path []byte) []byte { return bytes.Repeat([]byte("x"), len(path)) })
		if isCBOR(frame) {
			frame = hex.AppendEncode(nil, frame)
		}
		transcript = fmt.Appendf(transcript, "%s %s\n", mark, frame)
	}
	lines := slices.DeleteFunc(strings.Split(script, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	for id, line := range lines {
		line, varying, varies := strings.Cut(line, " ~ ")
		method, params, _ := strings.Cut(line, " ")
		request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
		method, noID := strings.CutSuffix(method, "!")
		if noID {
			request = fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
		}
		sent := []byte(r.files().Replace(string(request)))
		if inCBOR {
			request = must(value.FromJSON(request))
			sent = request
		}
		w.send(withToken(sent, w.token))
		if note(">", request); varies {
			transcript = fmt.Appendf(transcript, "~ %s\n", varying)
		}
		for answered, quiet := noID, false; !quiet; {
			select {
			case frame := <-w.received:
				note("<", frame)
				answered = answered || answers(parse(frame), parse(request))
			case <-time.After(silence):
				quiet = answered
			}
		}
	}
	return transcript
}
