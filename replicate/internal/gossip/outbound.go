package gossip

import (
	"encoding/binary"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Gossipsub writes every message of a topic to every subscriber's stream. Hooks.Send comes between
// the two, and may thin a message out, drop it, or send it some other way.

// writeCall takes one of gossipsub's writes, which is one call with its length. It has subscriptions, or messages.
func (s *stream) writeCall(framed []byte) error {
	_, size := binary.Uvarint(framed)
	var out []byte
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
	if err == nil && out != nil {
		_, err = s.Stream.Write(protowire.AppendBytes(make([]byte, 0, binary.MaxVarintLen32+len(out)), out))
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
