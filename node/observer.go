package node

import (
	"context"
	"log/slog"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/routes"
)

// roomObserver passes the news of each step of a room's engine to its blobs and to the log.
type roomObserver struct{ room *Room }

func (o roomObserver) Ticked(e *engine.Engine) {
	o.room.blobs.tickLocked()
	o.room.pace.tickLocked(e)
}

func (o roomObserver) Stepped(e *engine.Engine, out *engine.Effects) {
	blobs := o.room.blobs
	for _, changes := range out.Changed {
		blobs.followLinksLocked(e, changes)
	}
	if out.Rescan {
		blobs.ledger.Rescan()
		blobs.prefetcher.WantAll()
	}
	for _, news := range out.News {
		switch news := news.(type) {
		case event.PeerJoined:
			blobs.prefetcher.Arrived()
			o.logMember("a member came online", news.Member)
		case event.PeerLeft:
			if e.Presence.Alone() {
				blobs.prefetcher.Alone()
			}
			o.logMember("a member went offline", news.Member)
		case event.RoleChanged:
			if news.Role == routes.None {
				o.logMember("a member was removed", news.Member)
			} else {
				o.logMember("a member was given a role", news.Member, "role", news.Role.String())
			}
		case event.RoutesChanged:
			o.logNews("the route table or the authority role changed")
		case event.AuthorityChanged:
			o.logNews("the authority changed", "map", news.Map, "authority", news.Member, "simulator", news.Simulator, "term", news.Term)
		}
	}
}

func (o roomObserver) logMember(msg, id string, args ...any) {
	name := o.room.presence.Members().Members[Member{ID: id}.key()].Name
	o.logNews(msg, append([]any{"member", id, "name", name}, args...)...)
}

// logNews logs the ordinary course of a room's life, which only a host's operator wants to read.
func (o roomObserver) logNews(msg string, args ...any) {
	r, level := o.room, slog.LevelDebug
	if r.node.dedicated && !r.home {
		level = slog.LevelInfo
	}
	r.log.Log(context.Background(), level, msg, append([]any{"room_name", r.Name()}, args...)...)
}
