package remote

import "github.com/worldnode/worldnode/node/internal/wire"

// read decodes state.changed, which is nearly all that a game is sent, without
// reflection. If anything is not of its kind, it returns false and leaves c alone.
func (c *Changed) read(params wire.Item) bool {
	var got Changed
	ok := params.Kind() == wire.Map
	for name, member := range params.Members() {
		switch name {
		case "watch":
			got.Watch, ok = member.Uint()
		case "room":
			got.Room, ok = member.Text()
		case "map":
			got.Map, ok = member.Text()
		case "snapshot":
			got.Snapshot, ok = member.Bool()
		case "first":
			got.First, ok = member.Bool()
		case "more":
			got.More, ok = member.Bool()
		case "changes":
			got.Changes, ok = readEntries(member)
		}
		if !ok {
			break
		}
	}
	if ok {
		*c = got
	}
	return ok
}

func readEntries(list wire.Item) ([]Entry, bool) {
	entries := []Entry{}
	for element := range list.Elements() {
		var e Entry
		if !e.read(element) {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, list.Kind() == wire.Array
}

func (e *Entry) read(entry wire.Item) bool {
	ok := entry.Kind() == wire.Map
	for name, member := range entry.Members() {
		switch name {
		case "key":
			e.Key, ok = member.Text()
		case "value":
			v, err := member.Value()
			e.Value, ok = v, err == nil
		case "erased":
			e.Erased, ok = member.Bool()
		case "channel":
			e.Channel, ok = member.Text()
		case "writer":
			e.Writer, ok = member.Text()
		}
		if !ok {
			break
		}
	}
	return ok
}
