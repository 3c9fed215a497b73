package gossip

import (
	"encoding/binary"
	"strings"

	pool "github.com/libp2p/go-buffer-pool"
	"google.golang.org/protobuf/encoding/protowire"
)

// Gossipsub writes every message of a topic to every subscriber's stream. Hooks.Send comes between
// the two, and may thin a message out, drop it, or send it some other way.

// writeCall takes one of gossipsub's writes, which is one call with its length. It has subscriptions, or messages.
func (s *stream) writeCall(framed []byte) error {
	_, size := binary.Uvarint(framed)
	buf := pool.Get(len(framed) + binary.MaxVarintLen32)
	defer pool.Put(buf)
	out := buf[:binary.MaxVarintLen32] // which leaves room for the length
	err := eachField(framed[size:], func(number protowire.Number, _ uint64, content []byte) error {
		if number != rpcMessage {
			out = protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), content)
			return nil
		}
		topic, data, err := readMessage(content)
		if err != nil {
			return err
		}
		if data = s.peer.hooks.Send(data); data != nil {
			out = appendMessage(out, topic, data)
		}
		return nil
	})
	if length := uint64(len(out) - binary.MaxVarintLen32); err == nil && length > 0 {
		out = out[binary.MaxVarintLen32-protowire.SizeVarint(length):]
		binary.PutUvarint(out, length)
		_, err = s.Stream.Write(out)
	}
	return err
}

func appendMessage(call, topic, data []byte) []byte {
	size := protowire.SizeTag(messageData) + protowire.SizeBytes(len(data)) + protowire.SizeTag(messageTopic) + protowire.SizeBytes(len(topic))
	call = protowire.AppendVarint(protowire.AppendTag(call, rpcMessage, protowire.BytesType), uint64(size))
	call = protowire.AppendBytes(protowire.AppendTag(call, messageTopic, protowire.BytesType), topic)
	return protowire.AppendBytes(protowire.AppendTag(call, messageData, protowire.BytesType), data)
}

func topicOf(scope string) string { return "/" + scope }

func scopeOf(topic []byte) string { return strings.TrimPrefix(string(topic), "/") }
