package node

import (
	"context"
	"fmt"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/save"
)

// SetStarter names the save or export that Home is filled from, until the node
// closes; "" names none. It checks the whole file, and copies the room-wide
// keys. Each map's are copied the first time that a view enters it in Home.
// That happens once for each, and only for keys that have never been written.
func (n *Node) SetStarter(ctx context.Context, path string) error {
	ctx, done, err := n.work(ctx)
	if err != nil {
		return err
	}
	defer done()
	var file *save.File
	if path != "" {
		if file, err = n.openSave(ctx, path, nil); err != nil {
			return fmt.Errorf("starter content: %w", err)
		}
	}
	n.starter.Replace(file)
	return n.plant(ctx, "") // now, because they may name the map to start in
}

// plant copies the starter content of some scopes into Home, in order.
func (n *Node) plant(ctx context.Context, scopes ...string) error {
	for _, scope := range scopes {
		if err := n.starter.Plant(ctx, n.Home().archive, scope); err != nil {
			return err
		}
	}
	return nil
}

// replant follows a load in Home, for the maps that views are in.
func (n *Node) replant(ctx context.Context) {
	home, scopes := n.Home(), []string{""}
	home.driver.Do(func(e *engine.Engine) {
		for v := range e.Views.All() {
			scopes = append(scopes, v.Map)
		}
	})
	for _, scope := range scopes {
		if err := n.plant(ctx, scope); err != nil && ctx.Err() == nil {
			home.log.Warn("starter content waits until its map is entered again", "map", scope, "err", err)
		}
	}
}

// starterMetadata is a node's archive.Notes, which are Home's.
type starterMetadata struct{ node *Node }

func (s starterMetadata) Rewound() (markers []string, err error) {
	err = s.node.readMetadata(s.node.Home().id, rewoundName, &markers)
	return markers, err
}

func (s starterMetadata) SetRewound(markers []string) error {
	return s.node.writeMetadata(s.node.Home().id, rewoundName, markers)
}
