package remote

import (
	"context"
	"time"
)

// SetInternet turns on or off all that helps friends elsewhere to connect, as the node's --internet does.
func (c *Client) SetInternet(ctx context.Context, on bool) error {
	return c.Call(ctx, "node.set_internet", fields{"on": on}, nil)
}

// Invitation is the result of invite.create.
type Invitation struct {
	Invite  string    `json:"invite"` // the secret text to send
	ID      string    `json:"id"`
	Expires time.Time `json:"expires,omitzero"` // zero for never
	// Reach is from where it can be used: "internet", "lan" or "local".
	Reach string `json:"reach"`
	// Advice is English, to show to whoever has made it. It is "" if any friend can use it as it is.
	Advice string `json:"advice,omitzero"`
}

// Invite makes an invite to the view's room, which admits any number of peers for 7 days.
func (c *Client) Invite(ctx context.Context) (made Invitation, err error) {
	err = c.Call(ctx, "invite.create", nil, &made)
	return made, err
}

// JoinProgress is the parameters of join.progress.
type JoinProgress struct {
	// Stage is "calling", "searching", "punching", "asking" or "fetching". A join skips those that it does not need.
	Stage string `json:"stage"`
	Text  string `json:"text"` // the same in English, to show to a player
}

// JoinWithProgress is Join, during which Next gives a join.progress at each stage.
func (c *Client) JoinWithProgress(ctx context.Context, invite string) (place Place, err error) {
	err = c.Call(ctx, "room.join", fields{"invite": invite, "progress": true}, &place)
	return place, err
}

// SetInternet is [Client.SetInternet], which is repeated after each reconnection, since a node forgets it when it stops.
func (w *World) SetInternet(ctx context.Context, on bool) error {
	err := w.Call(ctx, "node.set_internet", fields{"on": on}, nil)
	if err == nil || !on { // off must hold even if the node is away
		w.internet.Store(&on)
	}
	return err
}
