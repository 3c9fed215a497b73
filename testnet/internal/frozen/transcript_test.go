package frozen

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// A transcript has a line for each frame: "> " and one that was sent, or "< " and one that came
// back, as JSON or as CBOR in hexadecimal. After a request, "~ " names the fields whose values vary.

const timeout = time.Minute // it only turns a hang into a failure

func parse(frame []byte) (v any) {
	if isCBOR(frame) {
		check(cbor.Unmarshal(frame, &v))
		return v
	}
	d := json.NewDecoder(bytes.NewReader(frame))
	d.UseNumber()
	check(d.Decode(&v))
	return v
}

// withToken puts the node's token in place of the word that stands for it.
func withToken(frame []byte, token string) []byte {
	spell := json.Marshal
	if isCBOR(frame) {
		spell = cbor.Marshal
	}
	return bytes.Replace(frame, must(spell("$TOKEN")), must(spell(token)), 1)
}

// covers reports whether got has all that want has. It may have more fields, except in a user's value.
func covers(got, want any, varying []string) bool {
	g, w := reflect.ValueOf(got), reflect.ValueOf(want)
	switch {
	case !g.IsValid() || !w.IsValid() || g.Type() != w.Type():
		return got == nil && want == nil
	case w.Kind() == reflect.Map:
		for key, field := range w.Seq2() {
			have, name := g.MapIndex(key), fmt.Sprint(key)
			switch {
			case !have.IsValid():
				return false
			case name == "message" || slices.Contains(varying, name): // a sentence may be reworded
				if reflect.TypeOf(have.Interface()) != reflect.TypeOf(field.Interface()) {
					return false
				}
			case name == "value" && !reflect.DeepEqual(have.Interface(), field.Interface()), !covers(have.Interface(), field.Interface(), varying):
				return false
			}
		}
		return true
	case w.Type() == reflect.TypeFor[[]any]():
		return slices.EqualFunc(got.([]any), want.([]any), func(g, w any) bool { return covers(g, w, varying) })
	}
	return reflect.DeepEqual(got, want)
}

// replay sends a transcript's requests, and waits after each for the frames that followed it, in any order.
func replay(t *testing.T, w *wire, transcript string, paths *strings.Replacer) {
	var varying []string
	var unclaimed []any
	for i, line := range strings.Split(strings.TrimSpace(transcript), "\n") {
		mark, text, _ := strings.Cut(line, " ")
		frame, err := hex.DecodeString(text)
		if err != nil {
			frame = []byte(paths.Replace(text))
		}
		switch mark {
		case ">":
			w.send(withToken(frame, w.token))
			varying = nil
		case "~":
			varying = strings.Fields(text)
		case "<":
			want := parse(frame)
			for {
				if at := slices.IndexFunc(unclaimed, func(got any) bool { return covers(got, want, varying) }); at >= 0 {
					unclaimed = slices.Delete(unclaimed, at, at+1)
					break
				}
				var got []byte
				if !slices.ContainsFunc(unclaimed, func(got any) bool { return answers(got, want) }) {
					select {
					case got = <-w.received:
					case <-time.After(timeout):
					}
				}
				if got == nil {
					t.Fatalf("line %d: nothing came like\n%v\nThese came:\n%v", i+1, want, unclaimed)
				}
				unclaimed = append(unclaimed, parse(got))
			}
		}
	}
}

// answers reports whether two frames are the answer to one request, so that no better one will come.
func answers(got, want any) bool {
	field := func(frame any, name string) reflect.Value {
		return reflect.ValueOf(frame).MapIndex(reflect.ValueOf(name))
	}
	g, w := field(got, "id"), field(want, "id")
	return g.IsValid() && w.IsValid() && g.Interface() == w.Interface() || field(got, "status").IsValid()
}

func TestANewerAnswerMayOnlyAdd(t *testing.T) {
	const was = `{"id":1,"result":{"rows":[{"key":"a","value":{"x":1},"time":"then"}],"message":"old words"}}`
	for change, allowed := range map[[2]string]bool{
		{`"key"`, `"new":1,"key"`}: true, {"old words", "new words"}: true, {`"then"`, `"now"`}: true,
		{`"key":"a",`, ``}: false, {`"a"`, `"b"`}: false, {`"then"`, `5`}: false, {`"x":1`, `"x":1.0`}: false,
		{`"x":1`, `"x":1,"y":2`}: false, {`}],`, `},{}],`}: false,
	} {
		if now := strings.Replace(was, change[0], change[1], 1); covers(parse([]byte(now)), parse([]byte(was)), []string{"time"}) != allowed {
			t.Errorf("%s: allowed should be %v", now, allowed)
		}
	}
}
