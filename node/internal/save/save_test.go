package save

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err, reason error, says string) {
	t.Helper()
	if !errors.Is(err, reason) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v; want %v, saying %q", err, reason, says)
	}
}

// content is all that a save holds.
type content struct {
	head    Header
	values  []Value
	blobs   [][]byte
	missing int
}

func (c content) encode() []byte {
	var file bytes.Buffer
	w := must(NewWriter(&file, c.head))
	for _, v := range c.values {
		check(w.Value(v))
	}
	for _, data := range c.blobs {
		check(w.Blob(blob.Hash(data), int64(len(data)), bytes.NewReader(data)))
	}
	must(w.End(c.missing))
	return file.Bytes()
}

func contentOf(f *File) content {
	c := content{head: f.Header, missing: int(f.Missing)}
	for v, err := range f.All() {
		c.values = append(c.values, must(v, err))
	}
	for _, id := range f.BlobIDs() {
		c.blobs = append(c.blobs, must(io.ReadAll(f.Blob(id))))
	}
	return c
}

func (c content) equal(other content) bool {
	if !c.head.Table.Equal(other.head.Table) {
		return false
	}
	c.head.Table, other.head.Table = nil, nil
	return reflect.DeepEqual(c, other)
}

// inMemory is Open for the bytes of a save.
func inMemory(raw []byte) (*File, error) {
	f := &File{content: bytes.NewReader(raw)}
	return f, f.check(context.Background(), int64(len(raw)), nil)
}

// open also checks that nothing is left beside the file.
func open(t *testing.T, raw []byte) (content, error) {
	t.Helper()
	dir := t.TempDir()
	defer func() {
		if left := must(os.ReadDir(dir)); len(left) != 1 {
			t.Errorf("the folder holds %v", left)
		}
	}()
	path := filepath.Join(dir, "a file")
	check(os.WriteFile(path, raw, 0o600))
	f, err := Open(t.Context(), path, dir, nil)
	if err != nil {
		return content{}, err
	}
	defer f.Close()
	return contentOf(f), nil
}

func fromJSON(text string) value.Value { return must(value.FromJSON([]byte(text))) }

var ana, bo = roles.NewIdentity([32]byte{1}).Member(), roles.NewIdentity([32]byte{2}).Member()

func small() content {
	return content{
		head: Header{
			Room: roles.ID{7}, Name: "Castle", Time: time.UnixMilli(1_800_000_000_123), Saver: ana, Digest: [16]byte{9}, Scheduled: true,
			Table: must(routes.Parse([]byte("default_role='peer'\nunrouted='realtime'\n[[route]]\nprefix='m:'\nchannel='durable'\nrole=''\nmap_scope='m:'\nauthor=[]"))),
		},
		values: []Value{
			{"", "k", fromJSON(`null`), ana, 0},
			{"", "link", must(value.From(blob.Hash([]byte("hi")).Link())), bo, 0},
			{"z", "m:a", fromJSON(`1.0`), bo, 0},
			{"cave", "hidden", fromJSON(`{"$v3":[1,2,3]}`), ana, 0},
		},
		blobs:   [][]byte{[]byte("hi")},
		missing: 1,
	}
}

func large(seed uint64) content {
	rng := rand.New(rand.NewPCG(seed, 0))
	noise := func(size int) []byte {
		return must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{byte(rng.Int()), byte(rng.Int())}), int64(size))))
	}
	odd := []string{`-0.0`, `1e300`, `{"$f64":"NaN"}`, `{"$i64":"-9223372036854775808"}`, `{"$$x":"<\u2028\u0000>"}`, `{"$map":[[1,2]]}`, `{"$tag":[1000,[]]}`, `""`}
	c := content{head: Header{Name: "Größe", Time: time.UnixMilli(5), Saver: bo, Table: routes.Default(), Lifetimes: seed%2 == 1}}
	for i := range 3000 {
		v := Value{[]string{"", "b", "aa", "ü"}[rng.IntN(4)], fmt.Sprint([]string{"state:", "world:sky:", "\"\n😀"}[rng.IntN(3)], i), fromJSON(odd[rng.IntN(len(odd))]), ana, 0}
		if c.head.Lifetimes && rng.IntN(50) == 0 {
			v.Expires = 1 + rng.Int64N(lastEnd)
		}
		if rng.IntN(500) == 0 {
			v.Value, v.Writer = must(value.From(noise(value.MaxSize-5))), bo
		}
		c.values = append(c.values, v)
	}
	slices.SortFunc(c.values, Compare)
	for _, size := range []int{0, 1, linePiece, sectionTarget - 1, sectionTarget, 2*sectionTarget + 1} {
		c.blobs = append(c.blobs, noise(size))
	}
	return c
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	for seed := range uint64(3) {
		want := large(seed)
		if got := must(open(t, want.encode())); !got.equal(want) {
			t.Errorf("seed %d: the save reads differently", seed)
		}
		f := must(inMemory(want.encode()))
		var inMap []Value
		for v, err := range f.InMap("aa") {
			inMap = append(inMap, must(v, err))
		}
		if !reflect.DeepEqual(inMap, slices.DeleteFunc(want.values, func(v Value) bool { return v.Map != "aa" })) || f.HasMap("a") {
			t.Errorf("seed %d: one map reads differently", seed)
		}
	}
	if got := must(open(t, content{}.encode())); !got.equal(content{}) {
		t.Errorf("an empty save reads as %+v", got)
	}
}

// pinned is small, as format 1 wrote it. Every later build must read it.
const pinned = "" +
	"89574e534156450d0a1a0001480000008645d9e19d007f0080ffa701582007000000000000000000000000000000000000000000000000000000000000000266" +
	"436173746c65031b000001a3185c507b045820cecc1507dc1ddd7295951c290888f095adb9044d1b73d696e6df065d683bd4fc0550a201020381a301626d3a03" +
	"0205626d3a06500900000000000000000000000000000007f503005600000087b23f6a3d0080007fff8360825820cecc1507dc1ddd7295951c290888f095adb9" +
	"044d1b73d696e6df065d683bd4fc58206b79c57e6a095239282c04818e96112f3f03a4001ba97a564c23852a3f1ea5fc8283616b0041f683646c696e6b015829" +
	"d82a582500015512208f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa40300560000003829252333003100ceff83617a8158206b" +
	"79c57e6a095239282c04818e96112f3f03a4001ba97a564c23852a3f1ea5fc8183636d3a610043f93c0003005600000048eeacf5b1004100beff836463617665" +
	"815820cecc1507dc1ddd7295951c290888f095adb9044d1b73d696e6df065d683bd4fc81836668696464656e004dd9b70183f93c00f94000f942000300420000" +
	"0031c34c5def002a00d5ff8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4000000000000000268690300456e640a0000000000" +
	"0000040000000000000001000000000000000182155ef1143e1c6442bd55262edcf18098dd784fedb8b2defe51583143b45519"

func TestPinnedBytes(t *testing.T) {
	raw := must(hex.DecodeString(pinned))
	if got := must(open(t, raw)); !got.equal(small()) {
		t.Errorf("they read as %+v", got)
	}
	// Another version of the compressor may pack the same content differently.
	unpacked := func(raw []byte) (all []byte) {
		s := sections{file: bytes.NewReader(raw), at: startSize, end: int64(len(raw)) - endSize}
		for content := new(bytes.Buffer); s.at < s.end; all = append(all, content.Bytes()...) {
			all = append(all, must(s.next()))
			check(s.content(content))
		}
		return slices.Concat(raw[:startSize], all, raw[s.end:len(raw)-sha256.Size])
	}
	if now := small().encode(); !bytes.Equal(unpacked(now), unpacked(raw)) {
		t.Errorf("this build writes %x", now)
	}
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	raw := small().encode()
	for size := range raw {
		_, err := inMemory(raw[:size])
		wantError(t, err, roles.Invalid, "cut short")
	}
	for bit := range 8 * len(raw) {
		bad := slices.Clone(raw)
		bad[bit/8] ^= 1 << (bit % 8)
		if _, err := inMemory(bad); roles.ReasonOf(err) == "" {
			t.Errorf("bit %d: got %v", bit, err)
		}
	}
	_, err := open(t, append(raw, 0))
	wantError(t, err, roles.Invalid, "a file")
	_, err = open(t, []byte("PK\x03\x04 something else"))
	wantError(t, err, roles.Invalid, "neither a save nor an export")
	raw[len(magic)+1] = Format + 1
	_, err = open(t, raw)
	wantError(t, err, roles.Protocol, "upgrade worldnode")
}

// crafted returns a save with right checksums over whatever build writes.
func crafted(build func(*Writer) error) []byte {
	var file bytes.Buffer
	w := must(NewWriter(&file, Header{}))
	check(build(w))
	must(w.End(0))
	return file.Bytes()
}

func TestRightChecksumsDoNotVouchForContent(t *testing.T) {
	values := func(mapID string, list ...wireValue) func(*Writer) error {
		return func(w *Writer) error {
			return w.encoded(kindValues, wireValues{Map: mapID, Writers: []roles.Member{ana}, Values: list})
		}
	}
	piece := func(data string, size byte) func(*Writer) error {
		id := blob.Hash([]byte("hi"))
		return func(w *Writer) error {
			return w.section(kindPiece, slices.Concat(id[:], []byte{7: size}, []byte(data)))
		}
	}
	one := []byte{1}
	for _, c := range []struct {
		says  string
		build func(*Writer) error
	}{
		{"does not unpack", func(w *Writer) error { return w.section(kindValues, make([]byte, 64<<20)) }},
		{"no known kind", func(w *Writer) error { return w.section('Q', nil) }},
		{"out of order", values("", wireValue{Key: "b", Value: one}, wireValue{Key: "a", Value: one})},
		{"out of order", values("", wireValue{Key: "a", Value: one}, wireValue{Key: "a", Value: one})},
		{"cannot be read", values("")},
		{"cannot be read", values("", wireValue{Key: "a", Value: []byte{0xff}})},
		{"cannot be read", values("", wireValue{Key: "a", Writer: 1, Value: one})},
		{"cannot be read", values("\n", wireValue{Key: "a", Value: one})},
		{"what its end says", values("", wireValue{Key: "a", Value: one})},
		{"do not match", piece("ho", 2)},
		{"do not match", piece("hi", 1)},
		{"what its end says", piece("h", 2)},
	} {
		_, err := inMemory(crafted(c.build))
		wantError(t, err, roles.Invalid, c.says)
	}
	if _, err := inMemory(crafted(func(w *Writer) error { return w.section('x', one) })); err != nil {
		t.Errorf("a section for later use: %v", err)
	}
}

func TestAFileThatIsWrittenOverIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "starter")
	check(os.WriteFile(path, small().encode(), 0o600))
	f := must(Open(t.Context(), path, t.TempDir(), nil))
	defer f.Close()
	check(os.WriteFile(path, large(0).encode(), 0o600))
	var last error
	for _, last = range f.All() {
	}
	wantError(t, last, roles.Invalid, "has changed")
}

func TestSaveNamesAreSafeOnEveryFileSystem(t *testing.T) {
	for _, name := range []string{"quick", "Before the siege (2)", "v1.2", "城", "console", "com10", "-x", "Ana's"} {
		if got, err := CleanName(name); got != name {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
	for _, name := range []string{
		"", ".", "..", "../x", `..\x`, "/etc/x", "C:x", "a/b", ".hidden", "x.", "x ", " x", "a\x00", "a\nb", "a\u202eb", "a\u200db", "\xff",
		"a*", "a?", "nul", "CON", "Aux.txt", "com1", "LPT¹", "nul .x", "conin$", "x.WNSAVE", strings.Repeat("é", MaxName/2+1),
	} {
		if _, err := CleanName(name); roles.ReasonOf(err) == "" {
			t.Errorf("%q: got %v", name, err)
		}
	}
	if got := must(CleanName("e\u0301")); got != "é" {
		t.Errorf("the composed form is %+q", got)
	}
	if !SameName("E\u0301té", "éTÉ") || !SameName("ς", "Σ") || SameName("e", "é") {
		t.Error("SameName does not follow the file systems")
	}
}

// FuzzSave also gives the input right checksums, as one section, to reach what lies behind them.
func FuzzSave(f *testing.F) {
	f.Add(small().encode())
	f.Add([]byte("V\x83\x60\x81\x58\x20" + strings.Repeat("w", 32) + "\x81\x83\x61k\x00\x41\x01"))
	f.Add(append([]byte{kindPiece}, make([]byte, pieceHeadSize)...))
	f.Fuzz(func(t *testing.T, raw []byte) {
		candidates := [][]byte{raw}
		if len(raw) > 0 {
			candidates = append(candidates, crafted(func(w *Writer) error {
				w.totals.Values = 1
				return w.section(raw[0], raw[1:])
			}))
		}
		for _, raw := range candidates {
			file, err := inMemory(raw)
			if err != nil {
				if roles.ReasonOf(err) == "" {
					t.Fatalf("refused without a reason: %v", err)
				}
				continue
			}
			if c := contentOf(file); !contentOf(must(inMemory(c.encode()))).equal(c) {
				t.Fatal("it reads differently once it is written again")
			}
		}
	})
}
