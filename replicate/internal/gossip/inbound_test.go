package gossip

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(content, nil))
}

func subscribing(topic string) []byte {
	return protowire.AppendBytes(nil, field(rpcSubscription, []byte{subscriptionJoins << 3, 1}, field(subscriptionTopic, []byte(topic))))
}

func readInbound(stream []byte, receive func(string, []byte)) ([]byte, error) {
	return io.ReadAll(&inbound{from: bufio.NewReader(bytes.NewReader(stream)), hooks: Hooks{Receive: receive}, topics: map[string]bool{}})
}

func TestGossipPastALimitEndsTheStream(t *testing.T) {
	var many []byte
	for i := range maxSubscriptions {
		many = append(many, subscribing(fmt.Sprint(i))...)
	}
	if calls, err := readInbound(many, nil); err != nil || !bytes.Equal(calls, many) {
		t.Errorf("as many subscriptions as the limit gave %v", err)
	}
	for what, stream := range map[string][]byte{
		"one more subscription": append(many, subscribing("more")...),
		"a long topic":          subscribing(string(make([]byte, maxTopic+1))),
		"a large message":       protowire.AppendVarint(nil, maxMessage+1),
	} {
		if _, err := readInbound(stream, nil); !errors.Is(err, errMalformed) {
			t.Errorf("%s gave %v", what, err)
		}
	}
}

// Whatever a peer sends, gossipsub is given subscriptions alone.
func FuzzInbound(f *testing.F) {
	message := protowire.AppendBytes(nil, field(rpcMessage, field(messageData, []byte("data")), field(messageTopic, []byte("/m"))))
	f.Add(append(subscribing("/m"), message...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		calls, _ := readInbound(stream, func(scope string, _ []byte) {
			if len(scope) > maxTopic {
				t.Errorf("a scope has %d bytes", len(scope))
			}
		})
		again, err := readInbound(calls, func(string, []byte) { t.Error("a message was passed on") })
		if err != nil || !bytes.Equal(again, calls) {
			t.Errorf("%x was passed on, which reads as %x and %v", calls, again, err)
		}
	})
}
