package sidecar

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

const place = "maps/default/chunks/0,0,0"

func numbered(n int) string { return fmt.Sprintf(`{"properties": {"n": %d}}`, n) }

func (a answer) tag() string { return a.Header.Get("ETag") }

func TestConditionalWritesOfAChunk(t *testing.T) {
	t.Parallel()
	s := offline(t)
	stale := send(t, s, "PUT", place, numbered(0)).is(200).tag()
	send(t, s, "PUT", place, numbered(1)).is(200)
	tags := strings.NewReplacer("STALE", stale, "BINARY", send(t, s, "GET", place, "").tag(), "JSON", send(t, s, "GET", place+"?format=json", "").tag())
	for _, c := range []struct {
		match, noneMatch   string
		written, unwritten bool // whether the write goes ahead on each kind of place
	}{
		{match: "BINARY", written: true},
		{match: "JSON", written: true},
		{match: `STALE , "a,b",JSON`, written: true},
		{match: "*", written: true},
		{match: "STALE"},
		{match: "W/BINARY"},
		{match: `"*"`},
		{match: `""`},
		{noneMatch: "*", unwritten: true},
		{noneMatch: "STALE", written: true, unwritten: true},
		{noneMatch: "STALE, W/JSON", unwritten: true},
		{match: "BINARY", noneMatch: "BINARY"},
	} {
		var headers []string
		for name, text := range map[string]string{"If-Match": c.match, "If-None-Match": c.noneMatch} {
			if text != "" {
				headers = append(headers, name, tags.Replace(text))
			}
		}
		for method, after := range map[string]int{"PUT": 200, "DELETE": 404} {
			for setUp, goesAhead := range map[string]bool{"PUT": c.written, "DELETE": c.unwritten} {
				t.Logf("%s with %q, after a %s", method, headers, setUp)
				before := send(t, s, setUp, place, numbered(1)).is(200).tag()
				digest := s.node.Home().Status().Digest
				if got := send(t, s, method, place, numbered(2), headers...); !goesAhead {
					got.refuses(412, "conflict", "world:chunks:0:0:0")
					same(t, []any{s.node.Home().Status().Digest, send(t, s, "GET", place, "").tag()}, []any{digest, before})
				} else {
					same(t, send(t, s, "GET", place, "").is(after).tag(), got.is(200).tag())
				}
			}
		}
	}
}

func TestOnlyOneOfManyWritesOfOneVersionSucceeds(t *testing.T) {
	s := offline(t)
	tag := send(t, s, "PUT", place, numbered(0)).is(200).tag()
	statuses, counts := make([]int, 8), map[int]int{}
	var writers sync.WaitGroup
	for i := range statuses {
		writers.Go(func() { statuses[i] = send(t, s, "PUT", place, numbered(i+1), "If-Match", tag).StatusCode })
	}
	writers.Wait()
	for _, status := range statuses {
		counts[status]++
	}
	same(t, []int{counts[200], counts[412]}, []int{1, 7})
}

func TestAWriteThatOvertakesAConditionIsNotLost(t *testing.T) {
	s := offline(t)
	c := atHome(t, s, websocket.MessageText)
	first := send(t, s, "PUT", place, numbered(1)).json()["cid"]
	second := send(t, s, "PUT", "maps/default/chunks/1,0,0", numbered(2)).json()["cid"]
	err := s.node.Home().EraseChunkIf(t.Context(), "default", chunk.Coord{}, func(current value.Link, _ bool) bool {
		c.call("set", obj{"key": "world:chunks:0:0:0", "value": obj{"$cid": second}})
		return current.String() == first
	})
	if !errors.Is(err, node.ErrConflict) {
		t.Errorf("the erase gave %v", err)
	}
	same(t, send(t, s, "GET", place, "").is(200).tag(), fmt.Sprintf("%q", second))
}

func TestConditionsOnTheOtherResources(t *testing.T) {
	s := offline(t)
	const manifest, index, other = "maps/m/manifest", "maps/m/chunks", `"other"`
	send(t, s, "PUT", manifest, `{}`, "If-Match", "*").is(412)
	first := send(t, s, "PUT", manifest, `{"spawn": [1, 2, 3], "properties": {"b": 1, "a": 2.5}}`, "If-None-Match", "*").is(200).tag()
	send(t, s, "GET", manifest, "", "If-None-Match", first).is(304)
	second := send(t, s, "PUT", manifest, `{"spawn": [4, 5, 6]}`, "If-Match", first).is(200).tag()
	send(t, s, "PUT", manifest, `{}`, "If-Match", first).refuses(412, "conflict", "world:chunks:manifest")
	send(t, s, "PUT", manifest, `{}`, "If-None-Match", "*").is(412)

	const nothing = `{"manifest": {}, "chunks": []}`
	send(t, s, "PUT", index, nothing, "If-Match", other).refuses(412, "conflict", "If-Match")
	send(t, s, "PUT", index, nothing, "If-None-Match", "*").is(412)
	same(t, send(t, s, "GET", manifest, "").is(200).tag(), second)
	send(t, s, "PUT", index, nothing, "If-Match", "*").is(200)

	bytes := "blobs/" + blob.Hash([]byte("bytes")).String()
	send(t, s, "POST", "blobs", "bytes", "If-Match", "*").is(412)
	same(t, send(t, s, "GET", bytes, "", "If-None-Match", "*").is(404).Header.Get("Cache-Control"), "no-cache")
	send(t, s, "POST", "blobs", "bytes").is(200)
	send(t, s, "PUT", place, slab).is(200)
	for _, path := range []string{manifest, index, bytes, place, "maps/default/collision/0,0,0"} {
		send(t, s, "GET", path, "", "If-Match", other).refuses(412, "conflict", "If-Match")
		plain := send(t, s, "GET", path, "", "If-Match", "*", "If-None-Match", other).is(200)
		again := send(t, s, "GET", path, "", "If-None-Match", "*").is(304)
		same(t, []string{again.tag(), again.Header.Get("Cache-Control")}, []string{plain.tag(), plain.Header.Get("Cache-Control")})
	}
}

func TestEachFormHasItsOwnTag(t *testing.T) {
	s := offline(t)
	send(t, s, "PUT", place, slab).is(200)
	for _, path := range []string{place, "maps/default/collision/0,0,0"} {
		for accept, other := range map[string]string{binaryType: jsonType, jsonType: binaryType} {
			tag := send(t, s, "GET", path, "", "Accept", accept).is(200).tag()
			cached := send(t, s, "GET", path, "", "Accept", accept, "If-None-Match", tag).is(304)
			same(t, cached.Header.Values("Vary"), []string{"Origin", "Accept"})
			send(t, s, "GET", path, "", "Accept", other, "If-None-Match", tag).is(200)
		}
	}
}

func TestAcceptChoosesTheForm(t *testing.T) {
	s := offline(t)
	send(t, s, "PUT", place, slab).is(200)
	for accept, want := range map[string]string{
		"":                                  binaryType,
		"*/*":                               binaryType,
		"text/plain":                        binaryType,
		"application/jsonl":                 binaryType,
		"application/json;q=0":              binaryType,
		"application/json;q=0, */*":         binaryType,
		"application/json;q=0.5, */*":       binaryType,
		"Application/JSON; charset=utf-8":   jsonType,
		"application/json;q=0.001":          jsonType,
		"application/json, text/plain, */*": jsonType,
		"application/json, */*;q=0":         jsonType,
		"application/octet-stream;q=0":      jsonType,
		"application/*, application/octet-stream; q=0.9":   jsonType,
		"application/json;q=0.2, application/octet-stream": binaryType,
	} {
		if got := send(t, s, "GET", place, "", "Accept", accept).is(200).Header.Get("Content-Type"); got != want {
			t.Errorf("Accept: %s got %s", accept, got)
		}
	}
	send(t, s, "GET", place, "", "Accept", "text/plain, */*;q=0").refuses(406, "invalid", "refuses both forms")
	send(t, s, "GET", place+"?format=json", "", "Accept", "*/*;q=0").is(200)
}

func TestAllowListsEveryMethodThatWorks(t *testing.T) {
	s := offline(t)
	for path, want := range map[string]string{
		"blobs": "POST", "blobs/x": "GET, HEAD", "maps/m/manifest": "GET, HEAD, PUT", "maps/m/chunks": "GET, HEAD, PUT",
		place: "DELETE, GET, HEAD, PUT", "maps/m/collision/0,0,0": "GET, HEAD",
	} {
		same(t, send(t, s, "PATCH", path, "").is(405).Header.Get("Allow"), want)
	}
}
