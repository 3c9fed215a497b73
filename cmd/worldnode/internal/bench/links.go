package bench

import (
	"context"
	"slices"

	"github.com/worldnode/worldnode/node"
)

// The carriers of realtime keys.
const (
	Datagram = "datagram"
	Stream   = "stream"
)

// Link is how a bot was sending its realtime keys to one member when the writing ended. A bot goes by its name, and any other member by its id.
type Link struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Carrier string `json:"carrier"`
	// Loss is the share of To's datagrams that did not reach From, or nil if it has sent none.
	Loss *float64 `json:"loss,omitempty"`
	// Rate and Upload are the realtime packets a second, and about their bytes with headers.
	Rate   float64 `json:"rate"`
	Upload float64 `json:"upload"`
	// SlowedTo is each key's updates a second if the upload budget is slowing them, or 0.
	SlowedTo float64 `json:"slowed_to,omitempty"`
	// Via is the host that forwards to To, or "".
	Via string `json:"via,omitempty"`
}

// links returns those of every bot, in the bots' order.
func (r *run) links(ctx context.Context) []Link {
	ctx, cancel := context.WithCancel(ctx)
	cancel() // so that no round trip is waited for
	all := []Link{}
	for _, b := range r.bots {
		links := b.room.Inspect(ctx).Links
		slices.SortStableFunc(links, func(x, y node.Link) int { return r.rank(x.Member) - r.rank(y.Member) })
		for _, l := range links {
			link := Link{From: b.name, To: r.nameOf(l.Member), Carrier: Stream, Loss: l.Loss, Rate: l.Rate, Upload: l.Upload, Via: r.nameOf(l.Via)}
			if l.Datagrams {
				link.Carrier = Datagram
			}
			if l.Slowed > 0 {
				link.SlowedTo = 1 / l.Slowed.Seconds()
			}
			all = append(all, link)
		}
	}
	return all
}

// rank puts the other members after the bots.
func (r *run) rank(member string) int {
	if b := r.byID[member]; b != nil {
		return b.index
	}
	return len(r.bots)
}

func (r *run) nameOf(member string) string {
	if b := r.byID[member]; b != nil {
		return b.name
	}
	return member
}
