package sidecar

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/wire"
)

const (
	maxPage = 32 << 10
	// pageBudget is for a page's entries. The rest holds an id and a key, or a
	// room and a map, even if JSON spends six bytes on each of theirs.
	pageBudget = maxPage - 4<<10
	// maxPageEntries is more than fit, since each entry names its writer.
	maxPageEntries = pageBudget / 80
	// entryCost is what an entry takes beside its key and its value: the names of its fields, its writer and its version.
	entryCost = 144
	// changedCost is what the parameters of a state.changed take beside its entries, its room and its map.
	changedCost = 64
)

// scratch keeps the buffers in which an event was encoded, for the next. Without it, that is half of all that a host with 200 guests allocates.
type scratch struct {
	entries        []byte
	page, messages [][]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func sizeInPage(e event.Entry) int { return len(e.Key) + len(e.Value) + entryCost }

// page encodes as many entries as fit, and at least one if there are any.
func (enc encoder) page(entries []event.Entry) (page [][]byte, size int) {
	return enc.pageIn(nil, nil, entries)
}

// pageIn is page in an empty list and an empty buffer, as far as they go. free is the rest of a buffer that entries share.
func (enc encoder) pageIn(page [][]byte, free []byte, entries []event.Entry) (_ [][]byte, size int) {
	entries = entries[:min(len(entries), maxPageEntries)]
	page = slices.Grow(page, len(entries))
	for i, e := range entries {
		if need := sizeInPage(e); cap(free) < need {
			free = make([]byte, 0, max(need, min(need*(len(entries)-i), maxPage-size)))
		}
		o := enc.Object(free).Text("key", e.Key).Flag("erased", e.Value == nil).Flag("left", e.Left).Flag("expired", e.Expired)
		if e.Value != nil {
			o.Value("value", e.Value)
		}
		if e.Version != "" {
			o.Text("version", e.Version)
		}
		entry := o.Text("channel", e.Channel.String()).Text("writer", e.Writer).End()
		if size+len(entry) >= pageBudget && len(page) > 0 {
			break
		}
		page, size, free = append(page, entry), size+len(entry)+1, entry[len(entry):]
	}
	return page, size
}

// changed returns an event as one state.changed, or as many as it needs. They are good until s is used again.
func (enc encoder) changed(e event.Changed, s *scratch) [][]byte {
	var need int
	for _, entry := range e.Changes {
		need += sizeInPage(entry)
	}
	s.entries = slices.Grow(s.entries, min(need, maxPage))
	messages := s.messages[:0]
	for rest := e.Changes; len(rest) > 0 || len(messages) == 0; {
		page, size := enc.pageIn(s.page[:0], s.entries, rest)
		s.page, rest = page, rest[len(page):]
		var buffer []byte
		if len(messages) < len(s.messages) {
			buffer = s.messages[len(messages)]
		}
		message := enc.MessageIn(buffer, size+len(e.Room)+len(e.Map)+changedCost).Text("method", "state.changed").Nest("params", func(params wire.Object) []byte {
			return params.Uint("watch", e.Watch).Text("room", e.Room).Text("map", e.Map).
				Flag("snapshot", e.Snapshot).Flag("first", e.First && len(messages) == 0).Flag("more", !e.Snapshot && len(rest) > 0).
				Array("changes", page).End()
		})
		messages = append(messages, message.End())
	}
	if len(messages) >= len(s.messages) { // or else they are in its first places already, and the later buffers are kept too
		s.messages = messages
	}
	return messages
}

func list(ctx context.Context, s *session, p struct {
	Prefix  string `json:"prefix"`
	After   string `json:"after,omitzero"`
	Limit   int64  `json:"limit,omitzero"`
	Reverse bool   `json:"reverse,omitzero"`
}) (any, error) {
	if p.Limit < 0 {
		return nil, node.ErrInvalid.Errorf("the limit is %d; give a positive one, or none", p.Limit)
	}
	limit := min(cmp.Or(p.Limit, maxPageEntries), maxPageEntries)
	if p.Limit == 0 && p.After != "" && p.After == s.pager.keys.next {
		limit = min(limit, s.pager.keys.fits)
	}
	read := s.view.List
	if p.Reverse {
		read = s.view.ListReverse
	}
	entries, next, err := read(ctx, p.Prefix, p.After, int(limit))
	if err != nil {
		return nil, err
	}
	page, size := s.enc.page(entries)
	if len(page) < len(entries) {
		next = entries[len(page)-1].Key
	}
	result := s.enc.Object(make([]byte, 0, size+itemCost)).Array("entries", page)
	if next != "" {
		result.Text("next", next)
		s.pager.keys = keysHint{next, int64(len(page)*pageBudget/size + 1)}
	}
	return encoded(result.End()), nil
}
