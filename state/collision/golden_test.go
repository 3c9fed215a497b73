package collision

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/testnet/testenv"
)

var update = flag.Bool("update", false, "rewrite testdata/golden.txt")

func TestAnswersMatchTheGoldenFile(t *testing.T) {
	var got bytes.Buffer
	fmt.Fprintf(&got, "version %d\n", Version)
	for seed := range uint64(16) {
		d := newDice(seed)
		m, centre := d.world(t, true)
		shapes, answers := sha256.New(), sha256.New()
		for coord := range (Query{Kind: Overlap, From: centre.vec(), Radius: 1}).Reach(m.size) {
			if f := m.flats[coord]; f != nil {
				text, err := f.MarshalJSON()
				if err != nil {
					t.Fatal(err)
				}
				shapes.Write(append(f.Encode(), text...))
			}
		}
		var sample Answer
		for range 1000 {
			q := d.query(m.size, centre)
			a := m.ask(q)
			if err := binary.Write(answers, binary.LittleEndian, a); err != nil {
				t.Fatal(err)
			}
			if q.Kind == Slide && a.OnWall {
				sample = a
			}
		}
		fmt.Fprintf(&got, "seed %d: shapes %.12x, answers %.12x, a slide ends at %v\n", seed, shapes.Sum(nil), answers.Sum(nil), sample.Position)
	}
	goldenWalks(t, &got)
	path := filepath.Join("testdata", "golden.txt")
	if *update {
		if err := os.WriteFile(path, got.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got.String() != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("got:\n%swant:\n%sIf that is meant, run with -update, and raise Version if the shapes changed.", &got, want)
	}
}

// goldenWalks buries a body under some stairs, and then walks it up them and back down.
func goldenWalks(t *testing.T, got io.Writer) {
	m := newMap(4).cells(vector{-4, -3, -4}, vector{8, 0, 4})
	for i := range 6 {
		from, top := mul(float64(i), 0.28), mul(float64(i+1), 0.18)
		m.box(vector{from, 0, -3}, vector{6, top, 0})
		m.triangle(vector{from, top, 0}, vector{from, top, 4}, vector{6, top, 0})
	}
	m.build(t)
	for _, step := range []float64{0, 0.18, 0.35, 1} {
		w, answers, highest := m.stand(vector{-1, -1.2, -0.5}, 0.4, 1.8, &step), sha256.New(), 0.0
		for frame := range 120 {
			move := vector{0.07, -0.02, 0.013}
			if frame >= 60 {
				move.x = -move.x
			}
			if err := binary.Write(answers, binary.LittleEndian, w.slide(move)); err != nil {
				t.Fatal(err)
			}
			highest = max(highest, w.feet())
		}
		fmt.Fprintf(got, "step %v: answers %.12x, a walk rises to %.3f and ends at %v\n", step, answers.Sum(nil), highest, w.at.vec())
	}
}

func TestArm64GivesTheGoldenAnswers(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	run := func(t *testing.T, name string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), name, args...)
		if len(args) > 0 && args[0] == "test" {
			cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0", "GOFLAGS=")
		}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	program := filepath.Join(t.TempDir(), "collision.test")
	run(t, "go", "test", "-c", "-vet=off", "-o", program, ".")

	t.Run("nothing is fused", func(t *testing.T) {
		code := run(t, "go", "tool", "objdump", "-s", `worldnode/state/(collision|internal/clip)\.`, program)
		if !strings.Contains(code, "FMULD") || !strings.Contains(code, "clip.go") {
			t.Fatal("the listing lacks the arithmetic")
		}
		for _, line := range regexp.MustCompile(`.*\bFN?M(ADD|SUB)[DS]\b.*`).FindAllString(withoutTests(code), -1) {
			t.Errorf("a product needs mul: %s", strings.Join(strings.Fields(line), " "))
		}
	})
	t.Run("golden", func(t *testing.T) {
		if runtime.GOOS != "linux" || runtime.GOARCH == "arm64" {
			t.Skip("the emulator is for Linux on other processors")
		}
		qemu, err := exec.LookPath("qemu-aarch64-static")
		if err != nil {
			testenv.Skip(t, "install qemu-user-static to check the golden answers on arm64")
		}
		if out := run(t, qemu, program, "-test.run=^TestAnswersMatchTheGoldenFile$", "-test.v"); !strings.Contains(out, "--- PASS: TestAnswersMatchTheGoldenFile") {
			t.Errorf("the golden test did not run:\n%s", out)
		}
	})
}

// withoutTests drops the functions of test files from a listing.
func withoutTests(listing string) string {
	var kept strings.Builder
	for function := range strings.SplitSeq(listing, "TEXT ") {
		if heading, _, _ := strings.Cut(function, "\n"); !strings.Contains(heading, "_test.go") {
			kept.WriteString(function)
		}
	}
	return kept.String()
}
