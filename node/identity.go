package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/worldnode/worldnode/node/internal/folder"
	"github.com/worldnode/worldnode/roles"
)

// SetName changes the display name that members see, in every room.
func (n *Node) SetName(ctx context.Context, name string) (err error) {
	if name = strings.TrimSpace(name); name == "" {
		return ErrInvalid.Errorf("the name is empty")
	}
	if err := errors.Join(roles.CheckName(name), n.store.Writable()); err != nil {
		return err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	n.rememberLocked(func(record *nodeRecord) { record.Name = name })
	for _, r := range n.Rooms() {
		err = errors.Join(err, r.moderator.rename(ctx, nil, name))
	}
	return err
}

// ExportIdentity returns a small text file with the node's private key, and a
// Room.WayBack for each of its rooms. Whoever has it is this member. It holds
// none of the rooms' content.
func (n *Node) ExportIdentity() []byte {
	text := n.self.Export()
	for _, r := range n.Rooms() {
		if wayBack, err := r.WayBack(); err == nil {
			text = fmt.Appendf(text, "\n# To find the room %+q again after importing this, join with:\n%s\n", r.Name(), wayBack)
		}
	}
	return text
}

// ImportIdentityOptions says how to import an identity.
type ImportIdentityOptions struct {
	Replace bool // go ahead though the folder has another
}

// ImportIdentity has the data folder use an exported identity from its next
// Open on, and returns that member's id. If the folder has another identity,
// that needs Replace; the other and its rooms are then moved to a subfolder,
// which is a data folder of its own.
func ImportIdentity(dir string, text []byte, opts ImportIdentityOptions) (member string, err error) {
	id, err := roles.ParseIdentity(text)
	if err == nil {
		err = folder.Import(dir, id, opts.Replace)
	}
	if err != nil {
		return "", err
	}
	return id.Member().String(), nil
}

// Dir returns the node's data folder.
func (n *Node) Dir() string { return n.dir }
