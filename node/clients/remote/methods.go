package remote

import (
	"context"

	"github.com/worldnode/worldnode/state/value"
)

// Entry is a key's value, or its erasure.
type Entry struct {
	Key     string      `json:"key"`
	Value   value.Value `json:"value,omitzero"` // nil if the key was erased
	Erased  bool        `json:"erased,omitzero"`
	Channel string      `json:"channel"`
	Writer  string      `json:"writer"`
	// Version is what a conditional batch expects of a durable value. It is "" for a
	// realtime one, and in a World for a write that the node has yet to answer.
	Version string `json:"version,omitzero"`
	Expired bool   `json:"expired,omitzero"` // the key was erased by the end of its lifetime
}

// Overwritten is the parameters of write.overwritten: a durable write of this node's has lost to one that had not seen it.
type Overwritten struct {
	Map   string      `json:"map"`
	Key   string      `json:"key"`
	Value value.Value `json:"value,omitzero"` // the one that lost, or nil if that was an erase
	By    string      `json:"by"`
	// Private is set, and Value is nil, if this node had only put back another member's private value.
	Private bool `json:"private,omitzero"`
}

// Changed is the parameters of state.changed.
type Changed struct {
	Watch uint64 `json:"watch"`
	Room  string `json:"room"`
	Map   string `json:"map"`
	// Snapshot marks a page of a snapshot, and First its first page. At
	// state.loaded, the pages since First replace all that the watch held.
	Snapshot bool `json:"snapshot,omitzero"`
	First    bool `json:"first,omitzero"`
	// More marks a commit that the next notification continues.
	More    bool    `json:"more,omitzero"`
	Changes []Entry `json:"changes"`
}

// Place is a room as this node is in it: the result of room.create, room.join and room.enter.
type Place struct {
	Room string `json:"room"`
	Name string `json:"name"`
	Role string `json:"role"`
	Map  string `json:"map,omitzero"` // "" unless the view is in the room
}

// RoomStatus is the result of room.status.
type RoomStatus struct {
	Room  string   `json:"room"`
	Name  string   `json:"name"`
	Role  string   `json:"role"`
	Map   string   `json:"map,omitzero"` // "" unless the view is in the room
	Peers []string `json:"peers"`        // the other live members
	// Digest is equal on nodes that agree on the membership and on every durable key.
	Digest string `json:"digest"`
	// Commits counts the current commits held. While Joining, Expected is how
	// many the room has, once a member has said.
	Commits  uint64 `json:"commits"`
	Expected uint64 `json:"expected"`
	Joining  bool   `json:"joining"`
	// Authority, Simulator and Term are those of the view's map, or of the room if the view is not in it.
	Authority     string `json:"authority"`
	Simulator     string `json:"simulator"`
	Term          uint64 `json:"term"`
	RoomAuthority string `json:"room_authority"`
	RoomSimulator string `json:"room_simulator"`
	// Failover is "any", or "host" if only the member FailoverHost may make the room's decisions.
	Failover     string `json:"failover"`
	FailoverHost string `json:"failover_host,omitzero"`
	// Problem is why members turn this node away, if they do.
	Problem string `json:"problem,omitzero"`
}

// EnterRoom moves the view to a room, given its id, its name or a prefix of its
// id. "" is the last one used, else Home.
func (c *Client) EnterRoom(ctx context.Context, room string) (place Place, err error) {
	err = c.Call(ctx, "room.enter", fields{"room": room}, &place)
	return place, err
}

// Join joins the room that an invite is for, and returns once the view has loaded it.
func (c *Client) Join(ctx context.Context, invite string) (place Place, err error) {
	err = c.Call(ctx, "room.join", fields{"invite": invite}, &place)
	return place, err
}

// EnterMap moves the view to a map of its room.
func (c *Client) EnterMap(ctx context.Context, id string) error {
	return c.Call(ctx, "map.enter", fields{"map": id}, nil)
}

// Status returns how the view's room stands.
func (c *Client) Status(ctx context.Context) (status RoomStatus, err error) {
	err = c.Call(ctx, "room.status", nil, &status)
	return status, err
}

// Compact has the view's room drop its dead records, which gives up undo for them. Only the owner may. It
// can take minutes, and does not hold up the client's other calls.
func (c *Client) Compact(ctx context.Context) error {
	return c.Call(ctx, "room.compact", nil, nil)
}

// Set writes a key, and returns the channel that it went by. v is a value.Value,
// or anything that value.From takes. A durable write returns once it is on the node's disk.
func (c *Client) Set(ctx context.Context, key string, v any) (channel string, err error) {
	return c.set(ctx, key, v, "")
}

// SetDurable is Set for a value that must be stored, or else refused. It stores a key with no route too.
func (c *Client) SetDurable(ctx context.Context, key string, v any) error {
	_, err := c.set(ctx, key, v, "durable")
	return err
}

func (c *Client) set(ctx context.Context, key string, v any, channel string) (string, error) {
	encoded, err := value.From(v)
	if err != nil {
		return "", unsendable("set", err)
	}
	var result struct {
		Channel string `json:"channel"`
	}
	err = c.Call(ctx, "set", struct {
		Key     string      `json:"key"`
		Value   value.Value `json:"value"`
		Channel string      `json:"channel,omitzero"`
	}{key, encoded, channel}, &result)
	return result.Channel, err
}

// Get returns a key's value, after the client's own earlier writes.
func (c *Client) Get(ctx context.Context, key string) (e Entry, found bool, err error) {
	return awaitEntry(ctx, c.Start(ctx, "get", fields{"key": key}), key)
}

func awaitEntry(ctx context.Context, get *Call, key string) (e Entry, found bool, err error) {
	var result struct {
		Entry
		Found bool `json:"found"`
	}
	if err := get.Wait(ctx, &result); err != nil || !result.Found {
		return Entry{}, false, err
	}
	result.Key = key
	return result.Entry, true, nil
}

// Erase removes a key's value for everyone.
func (c *Client) Erase(ctx context.Context, key string) error {
	return c.Call(ctx, "erase", fields{"key": key}, nil)
}

// List returns one page of the keys that start with prefix and come after after,
// in byte order: at most limit of them, or as many as fit if that is 0. If next is
// not "", pass it as after for the rest.
func (c *Client) List(ctx context.Context, prefix, after string, limit int) (entries []Entry, next string, err error) {
	return c.list(ctx, fields{"prefix": prefix, "after": after, "limit": limit})
}

// ListReverse is List from the last key to the first, so a page has the keys below after.
func (c *Client) ListReverse(ctx context.Context, prefix, after string, limit int) (entries []Entry, next string, err error) {
	return c.list(ctx, fields{"prefix": prefix, "after": after, "limit": limit, "reverse": true})
}

func (c *Client) list(ctx context.Context, params fields) (entries []Entry, next string, err error) {
	var result struct {
		Entries []Entry `json:"entries"`
		Next    string  `json:"next"`
	}
	err = c.Call(ctx, "list", params, &result)
	return result.Entries, result.Next, err
}

// Watch follows the keys that start with prefix, and returns the id that its
// notifications carry: a snapshot as state.changed, then state.loaded, then changes.
func (c *Client) Watch(ctx context.Context, prefix string) (id uint64, err error) {
	var result struct {
		Watch uint64 `json:"watch"`
	}
	err = c.Call(ctx, "watch", fields{"prefix": prefix}, &result)
	return result.Watch, err
}
