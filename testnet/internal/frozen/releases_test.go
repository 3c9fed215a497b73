package frozen

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/roles"
)

const (
	releases = "testdata/releases"
	roomName = "Frozen"

	playerFolder = "folder.zip"
	hostFolder   = "host.zip"
	killedFolder = "killed.zip"
)

// release is the folder of what one release made.
type release string

func (r release) path(name string) string { return filepath.Join(string(r), name) }

func (r release) version() string { return filepath.Base(string(r)) }

// hasHost reports whether the release made a host's folder, as all but the first have.
func (r release) hasHost() bool { return r.version() != "v0.1.0" }

// conversation names a transcript's script, and starts the node that it is with.
type conversation struct {
	script string
	start  func(*testing.T, release) *wire
}

// conversations returns them by the names of their transcripts.
func (r release) conversations() map[string]conversation {
	all := map[string]conversation{
		"json.txt": {"session.txt", overSocket},
		"cbor.txt": {"session.txt", overSocket},
		"http.txt": {"http.txt", func(t *testing.T, r release) *wire {
			_, info := r.serve(t, node.Options{Dir: r.unpack(t, playerFolder), Offline: true})
			return dialHTTP(t, info)
		}},
		"newcomer.txt": {"newcomer.txt", toNewNode},
	}
	if r.hasHost() {
		all["host.txt"] = conversation{"host.txt", toHost}
		all["guest.txt"] = conversation{"guest.txt", asGuest}
		all["loader.txt"] = conversation{"loader.txt", toNewNode}
	}
	return all
}

func overSocket(t *testing.T, r release) *wire {
	_, info := r.serve(t, node.Options{Dir: r.unpack(t, playerFolder), Offline: true})
	return dialSocket(t, info)
}

func toNewNode(t *testing.T, r release) *wire {
	_, info := r.serve(t, node.Options{Dir: t.TempDir(), Offline: true})
	return dialSocket(t, info)
}

// unpack returns a copy of a data folder. Badger's logs are mostly zeros, which are not written.
func (r release) unpack(t *testing.T, folder string) string {
	archive, dir := must(zip.OpenReader(r.path(folder))), t.TempDir()
	defer archive.Close()
	for _, f := range archive.File {
		path, data := filepath.Join(dir, f.Name), must(fs.ReadFile(archive, f.Name))
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, bytes.TrimRight(data, "\x00"), 0o600))
		check(os.Truncate(path, int64(len(data))))
	}
	return dir
}

// files fills in the words that stand for the release's other files, within JSON text.
func (r release) files() *strings.Replacer {
	inner := func(text string) string { return strings.Trim(string(must(json.Marshal(text))), `"`) }
	return strings.NewReplacer("$SAVE", inner(r.path("room.wnsave")), "$IDENTITY", inner(read(r.path("identity.txt"))),
		"$HOST_SAVE", inner(r.path("host.wnsave")), "$HOST_EXPORT", inner(r.path("host.jsonl")))
}

func allReleases() (all []release) {
	for _, e := range must(os.ReadDir(releases)) {
		all = append(all, release(filepath.Join(releases, e.Name())))
	}
	return all
}

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, r := range allReleases() {
		t.Run(r.version(), func(t *testing.T) { test(t, r) })
	}
}

// They run all at once, whatever -parallel says, since a claim in a session waits 12 s for the members that are away.
func TestReleasedTranscriptsReplay(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for _, r := range allReleases() {
		for name, c := range r.conversations() {
			running.Go(func() {
				t.Run(r.version()+"/"+name, func(t *testing.T) { replay(t, c.start(t, r), read(r.path(name)), r.files()) })
			})
		}
	}
	running.Wait()
}

// rooms returns the release's folders that have a shared room, each with the file of an invite to that.
func (r release) rooms() map[string]string {
	if r.hasHost() {
		return map[string]string{playerFolder: "invite.txt", hostFolder: "host-invite.txt"}
	}
	return map[string]string{playerFolder: "invite.txt"}
}

// openSound opens a folder, and fails the test if the node has repaired it, which would hide what it could not read.
func (r release) openSound(t *testing.T, folder string) sidecar.Info {
	n, info := r.serve(t, node.Options{Dir: r.unpack(t, folder), Offline: true})
	if v := must(n.Verify(t.Context(), node.VerifyOptions{})); len(v.Problems)+len(v.Mended)+len(v.Repairs) > 0 {
		t.Errorf("%s: %+v", folder, v)
	}
	return info
}

func TestAReleasedFolderOpensWithNoRepair(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for folder := range r.rooms() {
			r.openSound(t, folder)
		}
	})
}

// The joiner verifies every signed record that the release made.
func TestAReleasedInviteAdmitsToItsRoom(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for folder, inviteFile := range r.rooms() {
			listen := []string{"/ip4/127.0.0.1/tcp/0"}
			owner, _ := r.serve(t, node.Options{Dir: r.unpack(t, folder), Listen: listen})
			joiner, _ := r.serve(t, node.Options{Dir: t.TempDir(), Listen: listen})
			invite := must(roles.ParseTicket(read(r.path(inviteFile))))
			if first := invite.Contacts[0]; first.Member.String() != owner.ID() || !strings.HasPrefix(must(ma.NewMultiaddrBytes(first.Addrs[0])).String(), "/ip4/127.0.0.1/") {
				t.Errorf("%s leads to %+v", inviteFile, first)
			}
			// Its port may be anyone's by now.
			invite.Contacts = []roles.Contact{{Member: invite.Contacts[0].Member, Addrs: [][]byte{ma.StringCast(owner.Addrs()[0]).Bytes()}}}
			room := must(joiner.Join(t.Context(), invite.String()))
			check(room.Synced(t.Context()))
			if got, want := room.Status(), must(owner.Room(roomName)).Status(); got.Digest != want.Digest || got.Commits == 0 {
				t.Errorf("%s: the joiner has %+v, and the owner %+v", folder, got, want)
			}
		}
	})
}

// A checkpoint restates the release's commits in this build's format, and must leave every value, version and writer as it was.
func TestAReleasedRoomIsTheSameOnceCompacted(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for folder := range r.rooms() {
			_, info := r.serve(t, node.Options{Dir: r.unpack(t, folder), Offline: true})
			client := dialClient(t, info)
			must(client.EnterRoom(t.Context(), roomName))
			contents := func() (all []remote.Entry) {
				for _, id := range []string{"default", "cave"} {
					check(client.EnterMap(t.Context(), id))
					all = append(all, listAll(t, client, "")...)
				}
				return all
			}
			before, commits := contents(), must(client.Status(t.Context())).Commits
			check(client.Compact(t.Context()))
			if left := must(client.Status(t.Context())).Commits; left >= commits {
				t.Errorf("%s: %d of %d commits are left", folder, left, commits)
			}
			if after := contents(); len(before) == 0 || !reflect.DeepEqual(after, before) {
				t.Errorf("%s had\n%v\nand now has\n%v", folder, before, after)
			}
		}
	})
}
