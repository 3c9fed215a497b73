package relay

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

// relay.json is refused with a reason, or gives keys of the right sizes that read the same once they are written again.
func FuzzKeysFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), "relay.json")
	fresh := &Keys{path: path}
	if err := fresh.load(); err != nil {
		f.Fatal(err)
	}
	seed, _ := json.Marshal(fresh) // it has only numbers and bytes
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text []byte) {
		load := func(text []byte) (*Keys, error) {
			if err := os.WriteFile(path, text, 0o600); err != nil {
				t.Fatal(err)
			}
			k := &Keys{path: path}
			return k, k.load()
		}
		k, err := load(text)
		if err != nil {
			if roles.ReasonOf(err) == "" {
				t.Fatalf("%v has no reason", err)
			}
			return
		}
		if len(k.Seed) != len(fresh.Seed) || len(k.Key) != len(fresh.Key) {
			t.Fatalf("it has a seed of %d bytes and a key of %d", len(k.Seed), len(k.Key))
		}
		text, _ = json.Marshal(k)
		if again, err := load(text); err != nil || !bytes.Equal(again.Seed, k.Seed) || !bytes.Equal(again.Key, k.Key) || again.Port != k.Port {
			t.Fatalf("%s reads back as %+v, %v", text, again, err)
		}
	})
}
