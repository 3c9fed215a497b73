package node

import (
	"context"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Rename gives the room a new name. It needs an admin.
func (r *Room) Rename(ctx context.Context, name string) error {
	_, err := r.moderator.change(ctx, roles.Change{Kind: roles.SetRoomName, Text: strings.TrimSpace(name)})
	return err
}

// AuthorityRole returns the lowest role that receivers let write on an authority row.
func (r *Room) AuthorityRole() routes.Role { return r.presence.Members().AuthorityRole }

// SetAuthorityRole changes that role. It needs an admin, and syncs first as SetRole does.
func (r *Room) SetAuthorityRole(ctx context.Context, role routes.Role) error {
	return r.moderator.changePolicy(ctx, roles.Change{Kind: roles.SetAuthorityRole, Role: role})
}

// SetRoutes changes the route table for every member. It needs an admin, and
// syncs first as SetRole does. Values that no longer fit are hidden, not
// deleted, and every watch gets a replacing snapshot.
func (r *Room) SetRoutes(ctx context.Context, table *routes.Table) error {
	if table == nil {
		return errNoTable
	}
	return r.moderator.changePolicy(ctx, roles.Change{Kind: roles.SetRoutes, Table: table.Encode()})
}

var errNoTable = ErrInvalid.Errorf("give a route table; routes.Default is the built-in one")

// Place is a key, and the map that it is in: "" if it is room-wide.
type Place struct{ Map, Key string }

// RoutesEffect is what a change of route table does to the durable values held.
type RoutesEffect struct {
	Hidden, Shown int     // values that no longer fit, and hidden ones that fit again
	Examples      []Place // up to 100 of the hidden ones
}

// PreviewRoutes returns what SetRoutes would do now, in every map, and changes nothing.
func (r *Room) PreviewRoutes(ctx context.Context, table *routes.Table) (effect RoutesEffect, err error) {
	if table == nil {
		return effect, errNoTable
	}
	if err := r.moderator.syncFirst(ctx, toSetPolicy); err != nil {
		return effect, err
	}
	snap := r.driver.Snapshot()
	defer snap.Release()
	err = snap.Compare(table, func(mapID, key string, hidden bool) {
		if !hidden {
			effect.Shown++
			return
		}
		effect.Hidden++
		if len(effect.Examples) < 100 {
			effect.Examples = append(effect.Examples, Place{mapID, key})
		}
	})
	return effect, err
}
