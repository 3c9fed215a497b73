package remote

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/worldnode/worldnode/node/internal/wire"
	"github.com/worldnode/worldnode/state/value"
)

// The other clients' tests read the same files.
func TestFixturesAreDecodedAndEncodedAlike(t *testing.T) {
	for _, file := range []string{"values.json", "frames.json"} {
		var fixtures []struct{ Name, JSON, CBOR string }
		text, err := os.ReadFile("../fixtures/" + file)
		if err == nil {
			err = json.Unmarshal(text, &fixtures)
		}
		if err != nil || len(fixtures) == 0 {
			t.Fatalf("%s has %d fixtures: %v", file, len(fixtures), err)
		}
		for _, f := range fixtures {
			binary, _ := hex.DecodeString(f.CBOR)
			forms := map[wire.Encoding][]byte{wire.JSON: []byte(f.JSON), wire.CBOR: binary}
			for from, data := range forms {
				var v value.Value
				item, err := from.Parse(data)
				if err == nil {
					v, err = item.Value()
				}
				for to, want := range forms {
					if got, toErr := to.Marshal(v); err != nil || toErr != nil || !bytes.Equal(got, want) {
						t.Errorf("%s: from %q came %q (%v, %v), want %q", f.Name, data, got, err, toErr, want)
					}
				}
			}
		}
	}
}
