package sidecar

import (
	"context"

	"github.com/worldnode/worldnode/node"
)

func (c *conn) nodeVerify(context.Context, struct{}) (any, error) {
	return nil, node.ErrNotReady.Errorf("not built")
}
