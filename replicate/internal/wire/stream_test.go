package wire

import (
	"errors"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
)

func TestAMessageOfTooManyItemsIsRefusedUnread(t *testing.T) {
	encode := func(v any) []byte {
		raw, err := cbor.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		return raw
	}
	lists := make([][]bool, 16)
	for i := range lists {
		lists[i] = make([]bool, MaxItems/len(lists))
	}
	var got [][]bool
	if err := Decode(encode(lists), &got); !errors.Is(err, roles.TooLarge) || got != nil {
		t.Errorf("got %v", err)
	}
	if err := Decode(encode(make([]byte, 2*MaxItems)), new([]byte)); err != nil {
		t.Errorf("one long item gave %v", err)
	}
}
