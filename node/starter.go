package node

import "context"

// plantStarter copies a map's starter content into Home, the first time that
// the map is entered. It is called with r.mu held, and may release it meanwhile.
func (r *Room) plantStarter(ctx context.Context, mapID string) error {
	return nil
}
