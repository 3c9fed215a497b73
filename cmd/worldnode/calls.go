package main

import (
	"context"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/state/value"
)

// params are a request's parameters.
type params map[string]any

// roomInfo is a row of room.list.
type roomInfo struct {
	Room    string `json:"room"`
	Name    string `json:"name"`
	Role    string `json:"role,omitempty"`
	Peers   int    `json:"peer_count"`
	Joining bool   `json:"joining,omitempty"`
	Home    bool   `json:"home,omitempty"`
	Last    bool   `json:"last,omitempty"`
	Left    bool   `json:"left,omitempty"`
}

// entry is a key in an answer to list, or in state.changed.
type entry struct {
	Key     string      `json:"key"`
	Value   value.Value `json:"value,omitzero"`
	Erased  bool        `json:"erased,omitempty"`
	Channel string      `json:"channel,omitempty"`
	Writer  string      `json:"writer,omitempty"`
	Version string      `json:"version,omitempty"`
	Expired bool        `json:"expired,omitempty"`
}

func inRoom(room string) params { return params{"room": room} }

// call makes a request whose answer is a T.
func call[T any](ctx context.Context, client *remote.Client, method string, p params) (result T, err error) {
	err = client.Call(ctx, method, p, &result)
	return result, err
}

// maxNesting holds the deepest value inside a row of a list.
const maxNesting = 64

// callPaged makes a request whose answer has a list in field, and returns all
// its pages. The rest of the answer goes to head, unless that is nil.
func callPaged[T any](ctx context.Context, client *remote.Client, method string, p params, field string, head any) ([]T, error) {
	decoder, err := cbor.DecOptions{MaxNestedLevels: maxNesting}.DecMode()
	must(err)
	for all := []T{}; ; {
		answer, err := call[cbor.RawMessage](ctx, client, method, p)
		var fields map[string]cbor.RawMessage
		var page []T
		if err == nil {
			err = decoder.Unmarshal(answer, &fields)
		}
		if err == nil && head != nil {
			err = decoder.Unmarshal(answer, head)
		}
		if err == nil {
			err = decoder.Unmarshal(fields[field], &page)
		}
		all = append(all, page...)
		if err != nil || fields["next"] == nil {
			return all, err
		}
		method, p, head = "next_page", params{"next": fields["next"]}, nil
	}
}

func (conn *connection) rooms(ctx context.Context, left bool) ([]roomInfo, error) {
	list, err := call[struct {
		Rooms []roomInfo `json:"rooms"`
	}](ctx, conn.Client, "room.list", params{"left": left})
	return list.Rooms, err
}

// status finds a room without entering it, which could wait for its content. "" is the last one used.
func (conn *connection) status(ctx context.Context, room string) (remote.RoomStatus, error) {
	if strings.TrimSpace(room) == "" {
		rooms, err := conn.rooms(ctx, false)
		if err != nil {
			return remote.RoomStatus{}, err
		}
		for _, r := range rooms {
			if r.Last {
				room = r.Room
			}
		}
	}
	return call[remote.RoomStatus](ctx, conn.Client, "room.status", inRoom(room))
}

// mayWrite returns the refusal that a write to key would meet.
func (conn *connection) mayWrite(ctx context.Context, key string) error {
	gate, err := call[struct{ Reason, Message string }](ctx, conn.Client, "can_write", params{"key": key})
	if err == nil && gate.Reason != "" {
		err = &remote.Error{Reason: gate.Reason, Message: gate.Message}
	}
	return err
}

// eachEntry calls visit with the keys that start with prefix, in order or in reverse, until it returns false.
func eachEntry(ctx context.Context, client *remote.Client, prefix string, reverse bool, visit func(entry) bool) error {
	list := client.List
	if reverse {
		list = client.ListReverse
	}
	for after := ""; ; {
		page, next, err := list(ctx, prefix, after, 0)
		for _, e := range page {
			if !visit(entry(e)) {
				return nil
			}
		}
		after = next
		if err != nil || next == "" {
			return err
		}
	}
}
