// Package gossip runs one room's gossipsub: a topic for each scope, on which a message goes straight to every
// subscriber's link. That sends what package fanout lets through, as datagrams if it can, and else on its stream.
//
// Gossipsub never sees the real host. It is shown only the peers that have been
// attached, each under a name that is used once. So a stranger cannot subscribe,
// a removed member's subscription dies with its link, and gossipsub's memory of
// a peer's earlier streams cannot hold up a new link.
package gossip

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// maxMessage leaves room for a full commit behind others. Gossipsub drops a
// larger message without an error.
const maxMessage = 2 << 20

// Gossip is safe for concurrent use, except that one goroutine at a time calls Follow and Close.
type Gossip struct {
	ctx    context.Context
	cancel context.CancelFunc
	host   *facade
	ps     *pubsub.PubSub

	mu     sync.RWMutex
	topics map[string]followed
}

type followed struct {
	topic *pubsub.Topic
	sub   *pubsub.Subscription
}

// New starts a Gossip with no peers and no topics.
func New() (*Gossip, error) {
	host, err := newFacade()
	if err != nil {
		return nil, err
	}
	g := &Gossip{host: host, topics: map[string]followed{}}
	g.ctx, g.cancel = context.WithCancel(context.Background())

	params := pubsub.DefaultGossipSubParams()
	params.Dlazy, params.GossipFactor, params.Connectors = 0, 0, 0
	params.HistoryLength, params.HistoryGossip = 1, 1 // nobody asks for a message again
	var messages atomic.Uint64
	g.ps, err = pubsub.NewGossipSub(g.ctx, host,
		pubsub.WithGossipSubParams(params),
		pubsub.WithFloodPublish(true),
		// No mesh forms, and no peer is ever taken for a floodsub peer, so nothing is
		// forwarded: a message's sender is its author, and it needs no signature.
		pubsub.WithPeerFilter(func(peer.ID, string) bool { return false }),
		pubsub.WithGossipSubProtocols([]protocol.ID{pubsub.GossipSubID_v11}, func(f pubsub.GossipSubFeature, _ protocol.ID) bool {
			return f == pubsub.GossipSubFeatureMesh
		}),
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		// Nothing arrives twice, so ids are local, and no peer can claim one to silence another.
		pubsub.WithMessageIdFn(func(*pb.Message) string { return string(binary.AppendUvarint(nil, messages.Add(1))) }),
		pubsub.WithSeenMessagesTTL(time.Second),
		pubsub.WithAppSpecificRpcInspector(g.inspect),
		pubsub.WithMaxMessageSize(maxMessage),
		pubsub.WithPeerOutboundQueueSize(256),
		pubsub.WithValidateWorkers(1), // there is no validator, so messages keep their order
		pubsub.WithLogger(slog.New(slog.DiscardHandler)),
	)
	if err != nil {
		g.cancel()
		return nil, err
	}
	<-host.watching
	return g, nil
}

// Close must come after every peer is detached.
func (g *Gossip) Close() { g.cancel() }

var errDetached = errors.New("the peer is not attached")

// inspect runs on gossipsub's own goroutine, before it acts on a change of subscription.
func (g *Gossip) inspect(from peer.ID, rpc *pubsub.RPC) error {
	p := g.host.peer(from)
	if p == nil {
		return errDetached
	}
	if slices.ContainsFunc(rpc.GetSubscriptions(), (*pb.RPC_SubOpts).GetSubscribe) {
		p.hooks.Subscribed()
	}
	return nil
}

// Follow subscribes to exactly these scopes' topics.
func (g *Gossip) Follow(scopes []string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for scope, f := range g.topics {
		if !slices.Contains(scopes, scope) {
			f.sub.Cancel()
			delete(g.topics, scope)
			if err := f.topic.Close(); err != nil {
				return err
			}
		}
	}
	for _, scope := range scopes {
		if _, ok := g.topics[scope]; ok {
			continue
		}
		topic, err := g.ps.Join(topicOf(scope))
		if err != nil {
			return err
		}
		sub, err := topic.Subscribe(pubsub.WithMessageFilter(func(*pubsub.Message) bool { return false })) // see inbound.go
		if err != nil {
			return err
		}
		g.topics[scope] = followed{topic, sub}
	}
	return nil
}

// Subscribers returns how many peers would get what is published in a scope now.
func (g *Gossip) Subscribers(scope string) int { return len(g.ps.ListPeers(topicOf(scope))) }

// Publish sends data, which it keeps, to the subscribers of a followed scope.
// A subscriber that is more than 256 messages behind loses it.
func (g *Gossip) Publish(scope string, data []byte) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	f, ok := g.topics[scope]
	if !ok {
		return errors.New("the scope is not followed")
	}
	return f.topic.Publish(g.ctx, data)
}
