package testnet_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func fetch(ctx context.Context, room *node.Room, link value.Link) ([]byte, error) {
	content, _, err := room.OpenBlob(ctx, link)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func wantBlob(t *testing.T, room *node.Room, b node.Blob) {
	t.Helper()
	data, err := fetch(t.Context(), room, b.Link)
	if err != nil || int64(len(data)) != b.Size || blob.Hash(data).Link() != b.Link {
		t.Fatalf("got %d bytes and %v, want the %d of %s", len(data), err, b.Size, b.Link)
	}
}

func awaitHeld(t *testing.T, room *node.Room, link value.Link) {
	t.Helper()
	harness.Eventually(t, func() error {
		if s := must(room.BlobStatus(link)); !s.Held {
			return fmt.Errorf("the blob is at %+v", s)
		}
		return nil
	})
}

// blobFile finds a held blob's file under a folder.
func blobFile(dir string, link value.Link) (found string) {
	id := must(blob.Of(link))
	check(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if e.Name() == fmt.Sprintf("%x", id[:]) && filepath.Base(filepath.Dir(path)) != "partial" {
			found = path
		}
		return err
	}))
	return found
}

func TestABlobComesFromAnyHolder(t *testing.T) {
	net := share(t, 5, "")
	from, to := roomOf(t, net, net.Peers[3]), roomOf(t, net, net.Peers[1])
	for i, size := range []int64{0, 1, 16<<10 - 1, 16 << 10, 16<<10 + 1, 3<<20 + 7} {
		wantBlob(t, to, must(from.PutBlob(noise(byte(i), size))))
	}
	wantReason(t, errOf(fetch(t.Context(), to, blob.Hash([]byte("nobody's")).Link())), node.ErrNotFound)

	private := must(net.Peers[3].Node().Home().PutBlob(noise(9, 100)))
	wantReason(t, errOf(fetch(t.Context(), to, private.Link)), node.ErrNotFound)
}

func TestATransferIsFinishedFromAnotherHolder(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	const size = 16 << 20
	b := must(roomOf(t, net, p[0]).PutBlob(noise(1, size)))
	provider := joinRogue(t, p[0].Invite("peer"))
	_, _, err := provider.blobs.Put(noise(1, size))
	check(err)
	provider.locked(func() { provider.sendLimit = 1 << 20 })
	provider.await("the receiver", func() bool { return provider.elections[p[1].ID].Candidacies != nil })
	p[0].Stop()

	wantReason(t, errOf(fetch(t.Context(), roomOf(t, net, p[1]), b.Link)), node.ErrUnreachable)
	p[1].Restart()
	room := roomOf(t, net, p[1])
	had := must(room.BlobStatus(b.Link))
	if had.Held || had.Received == 0 {
		t.Fatalf("after the restart the blob is at %+v, want a part of it", had)
	}

	p[0].Start()
	net.Settle()
	wantBlob(t, room, b)
	if got := room.Stats().Received; got >= size {
		t.Errorf("with %d of the %d bytes held, %d more came", had.Received, size, got)
	}
}

func TestWrongBytesAreNeverKept(t *testing.T) {
	net := share(t, 3, "")
	p := net.Peers
	b := must(roomOf(t, net, p[0]).PutBlob(noise(1, 100<<10)))
	check(os.WriteFile(blobFile(p[0].Dir, b.Link), make([]byte, b.Size), 0o600)) // the authority's, which is asked first
	room := roomOf(t, net, p[2])
	wantReason(t, errOf(fetch(t.Context(), room, b.Link)), node.ErrNotFound)
	wantEqual(t, "what is kept", must(room.BlobStatus(b.Link)), node.BlobStatus{})
	must(roomOf(t, net, p[1]).PutBlob(noise(1, b.Size)))
	wantBlob(t, room, b)
}

func TestADamagedCopyIsNotServedAndIsRepaired(t *testing.T) {
	net := share(t, 2, "")
	room := roomOf(t, net, net.Peers[0])
	b := must(room.PutBlob(noise(1, 100<<10)))
	damage := func() { check(os.Truncate(blobFile(net.Peers[0].Dir, b.Link), 5000)) }
	damage()
	must(room.PutBlob(noise(1, b.Size)))
	wantBlob(t, roomOf(t, net, net.Peers[1]), b)
	damage()
	wantBlob(t, room, b)
}

func TestAnUploadOutlastsACollection(t *testing.T) {
	net := share(t, 1, "")
	room := roomOf(t, net, net.Peers[0])
	content, upload := io.Pipe()
	go func() {
		must(upload.Write([]byte("half")))
		_, _, err := room.CollectBlobs(0)
		upload.CloseWithError(err)
	}()
	wantBlob(t, room, must(room.PutBlob(content)))
}

func TestAHostFetchesEveryLinkedBlob(t *testing.T) {
	net := hosted(t, 2)
	p := net.Peers
	room, g := roomOf(t, net, p[1]), play(t, net, p[1])
	live, unlinked := must(room.PutBlob(noise(1, 1000))), must(room.PutBlob(noise(2, 1000)))
	g.set("world:assets:tree", map[string]any{"lods": []any{1, live.Link}})
	awaitHeld(t, roomOf(t, net, p[0]), live.Link)

	// One that was linked while the host was away, and one whose bytes come only after its link.
	p[0].Stop()
	missed := must(room.PutBlob(noise(3, 1000)))
	g.set("world:sky:box", missed.Link)
	late := blob.Hash(must(io.ReadAll(noise(4, 1000)))).Link()
	g.set("world:assets:late", late)
	p[0].Start()
	host := roomOf(t, net, p[0])
	awaitHeld(t, host, missed.Link)
	must(room.PutBlob(noise(4, 1000)))
	awaitHeld(t, host, late)
	wantEqual(t, "the unlinked one is held", must(host.BlobStatus(unlinked.Link)).Held, false)
}

func TestOnlyBlobsThatNothingCouldShowAreCollected(t *testing.T) {
	t.Parallel()
	for name, history := range map[string]int64{"with a history": 0, "with none": 1} {
		t.Run(name, func(t *testing.T) {
			net := harness.New(t, 1, harness.Options{Configure: func(_ int, opts *node.Options) { opts.HistorySize = history }})
			net.Share("")
			room, g := roomOf(t, net, net.Peers[0]), play(t, net, net.Peers[0])
			links := map[string]value.Link{}
			for _, name := range []string{"durable", "realtime", "overwritten", "unlinked", "text"} {
				links[name] = must(room.PutBlob(bytes.NewReader([]byte(name)))).Link
			}
			g.set("world:sky:a", []any{links["durable"]})
			g.set("player:state:b", links["realtime"])
			g.set("world:assets:c", links["overwritten"])
			g.set("world:assets:c", must(links["text"].MarshalCBOR())) // bytes that only look like a link

			removed, _, err := room.CollectBlobs(node.BlobGrace)
			wantEqual(t, "removed within the grace", must(removed, err), 0)
			_, _, err = room.CollectBlobs(0)
			check(err)
			for name, link := range links {
				kept := name == "durable" || name == "realtime" || name == "overwritten" && history == 0
				wantEqual(t, "holding the "+name+" one", must(room.BlobStatus(link)).Held, kept)
			}
			check(net.Peers[0].Node().Leave(net.Room, node.LeaveOptions{Erase: true}))
			wantEqual(t, "its file once the room is erased", blobFile(net.Peers[0].Dir, links["durable"]), "")
		})
	}
}
