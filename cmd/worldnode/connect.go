package main

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/pipe"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

// waitForFolder is how long a command waits for the folder's lock or its holder's status file.
const waitForFolder = 10 * time.Second

// access is what a command needs of the data folder.
type access struct {
	create bool // make a node if the folder has none
	// network is set if the command cannot work offline, and says how to start a node for it.
	network *networkFlags
}

// connection is a tool's view on the folder's node.
type connection struct {
	*remote.Client
	// own is the node that this command started, or nil if one was running.
	own *service

	info    sidecar.Info
	options remote.Options
}

// withNode calls use with a connection to the running node, or else to one
// that lasts for the call. Commands work the same way in both cases.
func (c *cli) withNode(ctx context.Context, need access, use func(*connection) error) error {
	if err := c.checkHasNode(); err != nil && !need.create {
		return err
	}
	conn, err := c.connect(ctx, need)
	if err != nil {
		return err
	}
	err = use(conn)
	conn.Close()
	if conn.own != nil {
		err = errors.Join(err, conn.own.close())
	}
	return err
}

// connect goes by the folder's lock, because a status file outlives a node that is killed.
func (c *cli) connect(ctx context.Context, need access) (*connection, error) {
	opts, isNew := node.Options{Offline: true}, !c.hasNode()
	if need.network != nil {
		opts = node.Options{Name: need.network.name, Listen: need.network.listen}
		if isNew {
			if err := c.checkNetwork(*need.network); err != nil {
				return nil, err
			}
		}
	}
	for began := time.Now(); ; {
		n, err := c.openNode(opts)
		if err == nil {
			if isNew && !c.json {
				c.note("Made a new node in %s.", c.data)
			}
			return c.serveSelf(ctx, n, opts.Offline)
		}
		if !errors.Is(err, node.ErrFolderInUse) {
			return nil, err
		}
		conn := &connection{}
		if conn.info, err = readStatus(c.statusPath()); err == nil {
			conn.Client, err = conn.another(ctx)
		}
		switch late := time.Since(began) > waitForFolder; {
		case err == nil:
			if opts.Name != "" || len(opts.Listen) > 0 {
				c.note("A node is already running on this folder, and keeps its own name and addresses.")
			}
			return conn, nil
		case reasonOf(err) == string(node.ErrProtocol):
			return nil, err
		case late && errors.Is(err, fs.ErrNotExist):
			return nil, node.ErrTaken.Errorf("another program has the data folder %s, and no status file there says how to reach it; wait for it, or stop it", c.data)
		case late:
			return nil, node.ErrUnreachable.Errorf("the node that is running on %s does not answer: %w; restart it", c.data, err)
		}
		if err := sleep(ctx, lockRetry); err != nil {
			return nil, err
		}
	}
}

// serveSelf takes over n. Offline it opens no socket; online, other commands can use it meanwhile.
func (c *cli) serveSelf(ctx context.Context, n *node.Node, offline bool) (_ *connection, err error) {
	conn, opts := &connection{}, sidecar.Options{Logger: c.logger()}
	if offline {
		pipes := pipe.Listen()
		opts.Listener, conn.options.DialContext = pipes, pipes.DialContext
	} else {
		opts.Addr = defaultAPI
	}
	if conn.own, err = startService(n, opts); err != nil {
		return nil, err
	}
	conn.info = conn.own.server.Info()
	if !offline {
		err = conn.own.publish(conn.own.ready(), c.statusPath())
	}
	if err == nil {
		conn.Client, err = conn.another(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, conn.own.close())
	}
	return conn, nil
}

// another opens a further view on the same node.
func (conn *connection) another(ctx context.Context) (*remote.Client, error) {
	return dial(ctx, conn.info, conn.options)
}
