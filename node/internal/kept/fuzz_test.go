package kept

import (
	"crypto/sha256"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/state"
)

// A file gives keys only under its own checksum, and those read the same once they are written again.
func FuzzKeptFile(f *testing.F) {
	f.Add(encode([]state.KeptKey{{Map: "m", Key: "match:ball", Value: []byte{0x82, 1, 2}, Version: 7}, {Key: "k"}}))
	path := filepath.Join(f.TempDir(), "room")
	f.Fuzz(func(t *testing.T, body []byte) {
		load := func(body, summed []byte) []state.KeptKey {
			sum := sha256.Sum256(summed)
			if err := os.WriteFile(path, slices.Concat(body, sum[:]), 0o600); err != nil {
				t.Fatal(err)
			}
			return (&File{Path: path, Log: slog.New(slog.DiscardHandler)}).Load()
		}
		if keys := load(body, slices.Concat(body, []byte{0})); keys != nil {
			t.Fatalf("under a wrong checksum it gives %+v", keys)
		}
		keys := load(body, body)
		if again := load(encode(keys), encode(keys)); !reflect.DeepEqual(again, keys) {
			t.Fatalf("%+v reads back as %+v", keys, again)
		}
	})
}
