package gossip

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// Gossipsub has one queue for what all peers send and one for each topic. They
// count messages, not bytes, and drop what does not fit, so one peer could fill
// them with gigabytes and crowd out the rest. Only subscriptions are therefore
// left to it. A message goes straight from its peer's stream to Hooks.Receive.

// The fields of gossipsub's protobuf messages that are read. Control messages are
// not: a GRAFT would have others' messages forwarded, and a PRUNE can carry addresses.
const (
	rpcSubscription, rpcMessage          = 1, 2
	subscriptionJoins, subscriptionTopic = 1, 2
	messageData, messageTopic            = 2, 4
)

const (
	// maxSubscriptions bounds the subscriptions that one peer can hold.
	maxSubscriptions = 4096
	maxTopic         = 256
)

var errMalformed = errors.New("the peer's gossip is malformed, or past a limit")

// inbound reads one peer's stream, and yields to gossipsub a call for each change of subscription.
type inbound struct {
	from   *bufio.Reader
	hooks  Hooks
	topics map[string]bool
	calls  bytes.Buffer
}

func (in *inbound) Read(b []byte) (int, error) {
	for in.calls.Len() == 0 {
		size, err := binary.ReadUvarint(in.from)
		if err != nil {
			return 0, err
		}
		if size > maxMessage {
			return 0, errMalformed
		}
		if in.hooks.Pace != nil {
			in.hooks.Pace(int(size))
		}
		rpc := make([]byte, size)
		if _, err := io.ReadFull(in.from, rpc); err != nil {
			return 0, err
		}
		if err := in.take(rpc); err != nil {
			return 0, err
		}
	}
	return in.calls.Read(b)
}

func (in *inbound) take(rpc []byte) error {
	return eachField(rpc, func(number protowire.Number, _ uint64, content []byte) error {
		switch number {
		case rpcSubscription:
			return in.subscription(content)
		case rpcMessage:
			return in.message(content)
		}
		return nil
	})
}

func (in *inbound) message(content []byte) error {
	topic, data, err := readMessage(content)
	if err == nil {
		in.hooks.Receive(scopeOf(topic), data)
	}
	return err
}

func readMessage(content []byte) (topic, data []byte, err error) {
	err = eachField(content, func(number protowire.Number, _ uint64, content []byte) error {
		switch number {
		case messageTopic:
			topic = content
		case messageData:
			data = content
		}
		return nil
	})
	if err != nil || len(topic) > maxTopic {
		return nil, nil, errMalformed
	}
	return topic, data, nil
}

func (in *inbound) subscription(content []byte) error {
	var topic string
	var joins bool
	err := eachField(content, func(number protowire.Number, n uint64, content []byte) error {
		switch number {
		case subscriptionTopic:
			topic = string(content)
		case subscriptionJoins:
			joins = n != 0
		}
		return nil
	})
	switch {
	case err != nil || len(topic) > maxTopic || in.calls.Len() > maxMessage:
		return errMalformed
	case joins == in.topics[topic]:
		return nil
	case !joins:
		delete(in.topics, topic)
	case len(in.topics) >= maxSubscriptions:
		return errMalformed
	default:
		in.topics[topic] = true
	}
	sub := protowire.AppendVarint(protowire.AppendTag(nil, subscriptionJoins, protowire.VarintType), protowire.EncodeBool(joins))
	sub = protowire.AppendString(protowire.AppendTag(sub, subscriptionTopic, protowire.BytesType), topic)
	rpc := protowire.AppendBytes(protowire.AppendTag(nil, rpcSubscription, protowire.BytesType), sub)
	in.calls.Write(protowire.AppendBytes(nil, rpc))
	return nil
}

// eachField visits the integers and the byte strings of a protobuf message.
func eachField(message []byte, visit func(number protowire.Number, n uint64, content []byte) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeTag(message)
		if size < 0 {
			return errMalformed
		}
		var n uint64
		var content []byte
		switch message = message[size:]; kind {
		case protowire.VarintType:
			n, size = protowire.ConsumeVarint(message)
		case protowire.BytesType:
			content, size = protowire.ConsumeBytes(message)
		default: // gossipsub has no others
			size = -1
		}
		if size < 0 {
			return errMalformed
		}
		if err := visit(number, n, content); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
