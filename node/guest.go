package node

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// MaxGuestBlobSize is the largest blob that a guest may put, in bytes.
	MaxGuestBlobSize = 64 << 20
	// maxRoomGuests bounds the guests that one node has admitted to a room, less those that are banned.
	maxRoomGuests = 4096
)

// Guest is a member of one room that has no node, and that this node acts for. It holds nothing that needs closing.
//
// Its key is derived from its credential and this node's identity, and is never stored. So a
// credential works for as long as the node has that identity and is in the room, in any data folder.
type Guest struct {
	node       *Node
	credential roles.Credential
	identity   *roles.Identity
	id         string
}

var (
	errUnknownGuest = ErrUnauthorized.Errorf("this host does not know that credential; join again with an invite")
	errHostFull     = ErrTooMany.Errorf("the host has its limit of %d guests connected; try again later", maxGuestViews)
)

func (n *Node) guestOf(c roles.Credential) *Guest {
	identity := n.self.Guest(c)
	return &Guest{n, c, identity, identity.Member().String()}
}

// AdmitGuest makes a new member of the room that an invite is for, with a display name or "". This node must be
// in that room, with at least the invite's role. Give the guest its Credential, which is the only way to be that member again.
func (n *Node) AdmitGuest(ctx context.Context, invite, name string) (*Guest, error) {
	name = strings.TrimSpace(name)
	ticket, err := roles.ParseTicket(invite)
	if err == nil {
		err = roles.CheckName(name)
	}
	if err != nil {
		return nil, err
	}
	r := n.held(ticket.Room)
	if r == nil || r.driver.Check() != nil {
		return nil, ErrNotFound.Errorf("this host is not in the room that the invite is for; check the host's address, or ask for another invite")
	}
	credential := roles.Credential{Room: r.id}
	rand.Read(credential.Secret[:])
	g, self := n.guestOf(credential), n.self.Member()
	application := ticket.ApplyAsGuest(g.identity, name, self)
	now := n.now()
	if r.driver.Mesh != nil { // an invite expires by its maker's clock
		now = r.driver.Mesh.ClockOf(r.presence.Members().Inviter(application))
	}
	admission := func(members *roles.State) (*roles.Change, error) {
		change, err := members.Admission(self, g.identity.Member(), application, now)
		switch {
		case errors.Is(err, ErrUnreachable):
			return nil, ErrNotReady.Errorf("this host has not heard of the invite; try again when its maker is online, or ask for a new one")
		case err == nil && members.CountGuests(self) >= maxRoomGuests:
			return nil, ErrTooMany.Errorf("the room has its limit of %d guests on this host; a moderator can ban those who no longer play", maxRoomGuests)
		}
		return change, err
	}
	if _, err := admission(r.presence.Members()); err != nil { // a stranger's bad invite must not take the writer's time
		return nil, err
	}
	n.mu.Lock()
	full := n.guestViews >= maxGuestViews
	n.mu.Unlock()
	if full { // find out before the invite is used
		return nil, errHostFull
	}
	if err := n.store.Writable(); err != nil {
		return nil, err
	}
	err = r.driver.Update(ctx, func(u *state.Update) error {
		change, err := admission(u.Members())
		if change != nil {
			_, err = u.Change(*change)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	roomObserver{r}.logMember("admitted a guest", g.id)
	return g, nil
}

// Guest returns the guest that has a credential. The error is ErrUnauthorized for one that this node did not give out,
// ErrBanned for a banned guest's, and ErrNotFound if this node is no longer in the credential's room.
func (n *Node) Guest(credential string) (*Guest, error) {
	c, err := roles.ParseCredential(credential)
	if err != nil {
		return nil, err
	}
	g := n.guestOf(c)
	if _, err := g.Room(); err != nil {
		return nil, err
	}
	return g, nil
}

// ID returns the guest's member id.
func (g *Guest) ID() string { return g.id }

// Credential returns the secret with which the guest returns.
func (g *Guest) Credential() string { return g.credential.Text() }

// Room returns the guest's room, or why it can do nothing there now. The Room's own methods act as this node, and not as the guest.
func (g *Guest) Room() (*Room, error) {
	r := g.node.held(g.credential.Room)
	if r == nil {
		return nil, ErrNotFound.Errorf("this host is not in the guest's room; check the host's address, or ask for another invite")
	}
	err := driver.Query(r.driver, func(e *engine.Engine) error {
		err := e.Presence.CheckFor(g.identity.Member())
		switch {
		case errors.Is(err, ErrUnauthorized) && !e.Presence.FirstSync.Done():
			return ErrNotReady.Errorf("the host is still fetching the room; try again in a moment")
		case errors.Is(err, ErrUnauthorized):
			return errUnknownGuest
		case errors.Is(err, errLeft):
			return ErrNotReady.Errorf("the host is closing the room; try again in a moment")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Role returns the guest's role, which is routes.None if it has been removed.
func (g *Guest) Role() routes.Role {
	if r := g.node.held(g.credential.Room); r != nil {
		return r.presence.Members().Role(g.identity.Member())
	}
	return routes.None
}

// Status is Room.Status as it is for the guest. It leaves out the host's own problems.
func (g *Guest) Status() (Status, error) {
	r, err := g.Room()
	if err != nil {
		return Status{}, err
	}
	s := r.statusFor(g.identity.Member())
	s.Role, s.Problem, s.ShutOut = g.Role(), nil, false
	return s, nil
}

// NewView opens a view that acts for the guest, and can enter only its room. The guest is online while it has a view in that.
// A ban leaves its views in no room.
func (g *Guest) NewView(opts ViewOptions) (*View, error) { return g.node.newView(opts, g) }

// SetName changes the guest's display name.
func (g *Guest) SetName(ctx context.Context, name string) error {
	if name = strings.TrimSpace(name); name == "" {
		return ErrInvalid.Errorf("the name is empty")
	}
	r, err := g.Room()
	if err != nil || r.presence.Members().Members[g.identity.Member()].Name == name {
		return err
	}
	if err := errors.Join(roles.CheckName(name), g.node.store.Writable()); err != nil {
		return err
	}
	return r.moderator.rename(ctx, g.identity, name)
}

// PutBlob is Room.PutBlob on the guest's account, for up to MaxGuestBlobSize bytes. It needs the role peer.
func (g *Guest) PutBlob(content io.Reader) (Blob, error) {
	r, err := g.Room()
	if err != nil {
		return Blob{}, err
	}
	if role := g.Role(); role < routes.Peer {
		return Blob{}, ErrForbidden.Errorf("putting a blob on the host needs the role %s, and yours is %s", routes.Peer, role)
	}
	return r.blobs.putFor(g.identity.Member(), content)
}

// SetManifestIf is Room.SetManifestIf as the guest.
func (g *Guest) SetManifestIf(ctx context.Context, mapID string, m chunk.Manifest, when Condition[chunk.Manifest]) error {
	r, err := g.Room()
	if err != nil {
		return err
	}
	return r.terrain.setManifest(ctx, g.identity, mapID, m, when)
}

// PutChunkIf is Room.PutChunkIf as the guest.
func (g *Guest) PutChunkIf(ctx context.Context, mapID string, at chunk.Coord, data []byte, when Condition[value.Link]) (Chunk, error) {
	r, err := g.Room()
	if err != nil {
		return Chunk{}, err
	}
	c, err := r.terrain.putChunk(ctx, g.identity, mapID, at, data, when)
	r.blobs.chargeIfHeld(g.identity.Member(), data)
	return c, err
}

// EraseChunkIf is Room.EraseChunkIf as the guest.
func (g *Guest) EraseChunkIf(ctx context.Context, mapID string, at chunk.Coord, when Condition[value.Link]) error {
	r, err := g.Room()
	if err != nil {
		return err
	}
	return r.terrain.eraseChunk(ctx, g.identity, mapID, at, when)
}

// SetGuestWilling says whether a guest's view may be the simulator, which by default it may. Saying no hands that over at once.
func (v *View) SetGuestWilling(willing bool) error {
	if v.guest == nil {
		return ErrInvalid.Errorf("the view is no guest's; call Node.SetWilling")
	}
	v.calls.Lock()
	defer v.calls.Unlock()
	v.unwilling = !willing
	if r := v.Room(); r != nil {
		r.driver.Do(func(e *engine.Engine) { e.SetGuestWilling(v.stay, willing) })
	}
	return nil
}
