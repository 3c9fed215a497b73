package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/worldnode/worldnode/node"
)

// What is taken for a time, a size or a cell reads the same once it has been written again.
func FuzzTypedValues(f *testing.F) {
	for _, seed := range []string{"1.5d", "1h 30m", "Never", "500MB", "1.5 GiB", "4, 0,-2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, pair := range [][2]pflag.Value{{new(inviteLifetime), new(inviteLifetime)}, {new(byteSize), new(byteSize)}, {new(roomLimit), new(roomLimit)}} {
			if v, again := pair[0], pair[1]; v.Set(text) == nil && (again.Set(v.String()) != nil || !reflect.DeepEqual(v, again)) {
				t.Errorf("the %s %s reads back as %s", v.Type(), v, again)
			}
		}
		if at, err := parseCells([]string{text}); err == nil {
			if again, _ := parseCells([]string{fmt.Sprintf("%d,%d,%d", at[0][0], at[0][1], at[0][2])}); !reflect.DeepEqual(at, again) {
				t.Errorf("the cell %v reads back as %v", at, again)
			}
		}
	})
}

// A batch's file gets a refusal that is fit to print, or reads the same once it has been written again.
func FuzzBatchFile(f *testing.F) {
	f.Add([]byte(`{"expect": [{"key": "a", "version": ""}], "writes": [{"key": "a", "value": {"$v2": [1, 2.5]}}, {"key": "b", "add": -5, "min": 0}]}`))
	f.Add([]byte(`{"writes": [{"key": "a", "value": {"$v2": 1}}]}`))
	f.Add([]byte(`{"writes": [{"key": "a", "\u001b[2J": {"$v2": 1}}]}`))
	path := filepath.Join(f.TempDir(), "batch.json")
	f.Fuzz(func(t *testing.T, text []byte) {
		read := func(text []byte) (rewritten []byte, _ error) {
			if err := os.WriteFile(path, text, 0o600); err != nil {
				t.Fatal(err)
			}
			b, err := readBatch(t.Context(), path)
			if err != nil {
				return nil, err
			}
			return json.Marshal(params{"writes": b.writes, "expect": b.expect})
		}
		first, err := read(text)
		if err != nil {
			if node.ReasonOf(err) == "" || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error is %q", err)
			}
		} else if again, err := read(first); string(again) != string(first) {
			t.Fatalf("%s reads back as %s, %v", first, again, err)
		}
	})
}
