package sidecar

import (
	"context"
	"strings"

	"github.com/worldnode/worldnode/node"
)

// session is all that a handler knows of its connection. Its fields do not change.
type session struct {
	node   *node.Node
	guest  *node.Guest // nil unless the view is a guest's
	view   *node.View
	member string // the id of the member for whom the view acts

	enc    encoder
	pager  *pager
	events *notifier
}

// room returns the room that a parameter names, or the view's if it is left out.
func (s *session) room(ref string) (*node.Room, error) {
	if strings.TrimSpace(ref) != "" {
		return s.findRoom(ref)
	}
	if r := s.view.Room(); r != nil {
		return r, nil
	}
	return nil, node.ErrNoRoom.Errorf("the view is in no room; enter, create or join one first, or name one with room")
}

// findRoom is node.Node.Room, among the rooms that the session may reach.
func (s *session) findRoom(ref string) (*node.Room, error) {
	if s.guest != nil {
		return roomOfGuest(s.guest, ref)
	}
	return s.node.Room(ref)
}

// status returns how a room stands for the session's member.
func (s *session) status(r *node.Room) (node.Status, error) {
	if s.guest != nil {
		return s.guest.Status()
	}
	return r.Status(), nil
}

// roomParams is the first parameter of a method that is about a room.
type roomParams struct {
	Room string `json:"room,omitzero"`
}

func (p roomParams) roomRef() string { return p.Room }

// inRoom adapts a handler that starts from the room which its parameters name.
func inRoom[P interface{ roomRef() string }](handler func(context.Context, *session, *node.Room, P) (any, error)) func(context.Context, *session, P) (any, error) {
	return func(ctx context.Context, s *session, p P) (any, error) {
		r, err := s.room(p.roomRef())
		if err != nil {
			return nil, err
		}
		return handler(ctx, s, r, p)
	}
}

// A handler's result is nil for {}, or a struct with json tags, or a started, or a decision, or one of these.
type (
	fields map[string]any
	// encoded is a result in the connection's encoding.
	encoded []byte
	// deferred is the result of a call that has taken effect, and waits for other
	// members. The requests behind it go ahead, so its reply may come after theirs.
	deferred func(context.Context) (any, error)
	// watchStarted holds back a watch's events until known is closed.
	watchStarted struct {
		Watch uint64 `json:"watch"`
		known chan struct{}
	}
)

// later makes a handler's result of a node.Later. It is a deferred unless the answer is there already.
func later[T any](l *node.Later[T], result func(T) any) (any, error) {
	wait := func(ctx context.Context) (any, error) {
		v, err := l.Wait(ctx)
		if err != nil {
			return nil, err
		}
		return result(v), nil
	}
	if isClosed(l.Done()) {
		return wait(context.Background())
	}
	return deferred(wait), nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
