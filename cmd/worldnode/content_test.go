package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/hosting"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// tiledMap is a row of tiles, as many as asked, on a layer called Walls.
func tiledMap(t *testing.T, width int) string {
	return tempFile(t, fmt.Sprintf(`<map orientation="orthogonal" width="%d" height="1" tilewidth="16" tileheight="16">
  <tileset firstgid="1" name="stone" tilewidth="16" tileheight="16" tilecount="1"/>
  <layer name="Walls" width="%[1]d" height="1"><data encoding="csv">%s1</data></layer>
</map>`, width, strings.Repeat("1,", width-1)))
}

type rayResult struct {
	Hit, Fallback bool
	Point         [3]float64
	Authority     string
}

// castDown casts a ray as a game on a running node would.
func castDown(t *testing.T, r ready, x float64) (ray rayResult, err error) {
	client, err := remote.Dial(t.Context(), r.API, r.Token, remote.Options{Game: true})
	if err != nil {
		return ray, err
	}
	defer client.Close()
	if _, err = client.EnterRoom(t.Context(), ""); err == nil {
		err = client.Call(t.Context(), "collision.raycast", params{"from": []float64{x, 9, 0.5}, "to": []float64{x, -9, 0.5}}, &ray)
	}
	return ray, err
}

func (f folder) content() hosting.Content {
	return *decode[ready](f.t, readFile(f.t, f.statusPath())).Content
}

func TestImportReplacesAMapsChunks(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		chunks := func() int {
			keys := f.ok("list", "world:chunks:", "--map", "..")
			return strings.Count(keys, "$cid") - strings.Count(keys, `"legend"`) // the manifest's link
		}
		plain := f.command("import", tiledMap(t, 100), "--map", "..").exits(exitOK)
		contains(t, plain.stdout.String(), "4 chunks", `"Castle"`, "100 cells")
		contains(t, plain.stderr.String(), "--solid-layer")
		equal(t, "chunks", chunks(), 4)

		got := decode[imported](t, f.ok("import", tiledMap(t, 40), "--map", "..", "--solid-layer", "Walls", "--json"))
		equal(t, "the counts", [...]int{got.Chunks, got.Cells, got.Triangles, len(got.Warnings)}, [...]int{2, 40, 0, 0})
		equal(t, "chunks", chunks(), 2)

		before := decode[statusReport](t, f.ok("status", "--json")).Digest
		f.refuses("invalid", "Walls", "import", tiledMap(t, 9), "--map", "..", "--solid-layer", "Wals")
		f.refuses("invalid", "hexagonal", "import", tempFile(t, `<map orientation="hexagonal"/>`), "--map", "..")
		f.refuses("not_found", "nowhere.vox", "import", "nowhere.vox")
		equal(t, "the digest", decode[statusReport](t, f.ok("status", "--json")).Digest, before)
	})
}

func TestAFriendCollidesWithAnImportedMapAndOutlivesItsHost(t *testing.T) {
	t.Parallel()
	f, friend := newFolder(t), newFolder(t)
	host, serving := f.serve("host", "--room", "Castle")
	equal(t, "the content", *serving.Content, hosting.Content{Content: "fallback"})
	_, playing := friend.serve("run", "--join", serving.Invite)
	sees := func(want rayResult) {
		t.Helper()
		eventually(t, fmt.Sprintf("the ray to give %+v", want), func() bool {
			ray, err := castDown(t, playing, 35.5)
			return err == nil && ray == want
		})
	}
	sees(rayResult{true, true, [3]float64{35.5, 0, 0.5}, serving.Member})

	friend.refuses("forbidden", "needs the role mod", "import", tiledMap(t, 40))
	absent(t, filepath.Join(friend.dir, "blobs"))
	f.ok("import", tiledMap(t, 40), "--solid-layer", "Walls")
	loaded := hosting.Content{Content: "loaded", ChunksLoaded: 2, CollisionShapes: 2}
	eventually(t, "the status file to change over", func() bool { return f.content() == loaded })
	sees(rayResult{true, false, [3]float64{35.5, 1, 0.5}, serving.Member})

	// A second host fetches the content before it is ready, and has it from then on.
	second := newFolder(t)
	other, joined := second.serve("host", "--join", serving.Invite)
	equal(t, "the content of a host that has just joined", *joined.Content, loaded)
	other.signal(syscall.SIGTERM).exits(exitOK)

	f.ok("set", "world:chunks:0:1:0", "not a link")
	f.ok("blob", "put", tempFile(t, "not a chunk"), "--key", "world:chunks:0:0:1")
	host.notes("cannot be loaded")
	equal(t, "the content beside a bad chunk", f.content(), loaded)

	host.signal(syscall.SIGKILL)
	sees(rayResult{true, false, [3]float64{35.5, 1, 0.5}, playing.Member})
	_, joined = second.serve("host")
	equal(t, "its content at the next start", *joined.Content, loaded)
}

func TestAHostWhoseContentIsOutOfReachFallsBackAndChangesOver(t *testing.T) {
	t.Parallel()
	f, second := newFolder(t), newFolder(t)
	host, serving := f.serve("host", "--room", "Castle")
	f.ok("import", tiledMap(t, 40), "--solid-layer", "Walls", "--map", "cave")
	second.ok("join", serving.Invite) // which brings the links, and no blob
	host.signal(syscall.SIGTERM).exits(exitOK)

	_, alone := second.serve("host", "--join", serving.Invite, "--map", "cave")
	equal(t, "the content", *alone.Content, hosting.Content{Content: "fallback"})
	f.serve("host")
	eventually(t, "the status file to change over", func() bool {
		return second.content() == hosting.Content{Content: "loaded", ChunksLoaded: 2, CollisionShapes: 2}
	})
}

func TestAFriendGetsABlobThatWasPut(t *testing.T) {
	t.Parallel()
	f, friend := newFolder(t), newFolder(t)
	_, serving := f.serve("host", "--room", "Castle")
	friend.ok("join", serving.Invite)
	text := strings.Repeat("a tree\x00\n", 100_000)
	put := decode[remote.Blob](t, f.ok("blob", "put", tempFile(t, text), "--key", "world:assets:tree", "--json"))
	cid := put.CID
	equal(t, "its size", put.Size, int64(len(text)))
	contains(t, f.ok("get", "world:assets:tree"), cid)
	equal(t, "the CID of the same from stdin", f.command("blob", "put", "-").input(text).exits(exitOK).stdout.String(), cid+"\n")

	path := filepath.Join(t.TempDir(), "a tree.glb")
	equal(t, "what get says", decode[remote.Blob](t, friend.ok("blob", "get", cid, path, "--json")), put)
	equal(t, "the file", readFile(t, path) == text, true)
	equal(t, "stdout", friend.ok("blob", "get", cid) == text, true)

	loose := strings.TrimSpace(f.command("blob", "put", "-").input("loose").exits(exitOK).stdout.String())
	contains(t, f.ok("blob", "collect"), "0 blobs")
	contains(t, f.ok("blob", "collect", "--grace", "0"), "1 blob, 5 bytes")
	friend.refuses("not_found", "no member that is online", "blob", "get", loose, path)
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || readFile(t, path) != text {
		t.Errorf("a failed get left %v, or changed the file", files)
	}
	friend.refuses("invalid", "not a blob's CID", "blob", "get", "tree", path)
	friend.refuses("forbidden", "admin", "blob", "put", path, "--key", "world:settings:logo")
	f.refuses("invalid", "realtime key", "blob", "put", path, "--key", "tree")
	f.refuses("invalid", "folder", "blob", "put", t.TempDir())
	if err := os.Truncate(path, 1<<30+1); err != nil {
		t.Fatal(err)
	}
	f.refuses("too_large", "1024.0 MiB", "blob", "put", path)
}

func TestInspectPrintsAnAddressThatServesThePage(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, running bool) {
		p := f.command("inspect", "--room", "Castle", "--json").start().prints("\n")
		address := decode[struct{ URL string }](t, p.stdout.String()).URL
		contains(t, address, "#room=bafi", "&token="+decode[ready](t, readFile(t, f.statusPath())).Token)
		resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(address)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		equal(t, "the page", resp.Status+" "+resp.Header.Get("Content-Type"), "200 OK text/html; charset=utf-8")
		contains(t, resp.Header.Get("Content-Security-Policy"), "default-src 'self'")
		if !running {
			p.signal(syscall.SIGINT)
		}
		p.exits(exitOK)
	})
}
