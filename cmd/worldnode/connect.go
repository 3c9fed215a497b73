package main

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/drain"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/pipe"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	// waitForFolder is how long a command waits for the folder's lock or its holder's status file.
	waitForFolder = 10 * time.Second
	// waitForClients is how long a command keeps its node up for other commands that are using it.
	waitForClients = 2 * time.Second
)

// access is what a command needs of the data folder.
type access struct {
	create bool // make a node if the folder has none
	// network is set if the command cannot work offline, and says how to start a node for it.
	network *networkFlags
	// decides lets that node be elected, so that the command's decision has an authority when nobody else is online.
	decides bool
}

// connection is a tool's view on the folder's node.
type connection struct {
	*remote.Client
	// ownNode is the node that this command started, or nil if one was running.
	ownNode *service
	// listener is set if other commands can connect to ownNode.
	listener *drain.Listener

	info    sidecar.Info
	options remote.Options
}

// connector connects a command to the folder's node, and starts one for it if none is running.
type connector struct {
	folder *dataFolder
	out    *output
	stderr *diagnostics
}

// withNode calls use with a connection to the running node, or else to one
// that lasts for the call. Commands work the same way in both cases.
func (c *connector) withNode(ctx context.Context, need access, use func(*connection) error) error {
	if err := c.folder.checkHasNode(); err != nil && !need.create {
		return err
	}
	conn, err := c.connect(ctx, need)
	if err != nil {
		return err
	}
	err = use(conn)
	conn.Close() // every request has had its answer
	if conn.listener != nil {
		conn.listener.Drain(waitForClients)
	}
	if conn.ownNode != nil {
		err = errors.Join(err, conn.ownNode.close())
	}
	return err
}

// connect goes by the folder's lock, because a status file outlives a node that is killed.
func (c *connector) connect(ctx context.Context, need access) (*connection, error) {
	opts, isNew := node.Options{Offline: true, Unwilling: !need.decides}, !c.folder.hasNode()
	if need.network != nil {
		opts.Offline = false
		need.network.applyTo(&opts)
		if isNew {
			if err := c.folder.checkNetwork(*need.network); err != nil {
				return nil, err
			}
		}
	}
	for began := time.Now(); ; {
		n, err := c.folder.open(opts)
		if err == nil {
			if isNew {
				c.out.remark("Made a new node in %s.", c.folder.path)
			}
			return c.serveSelf(ctx, n, opts.Offline)
		}
		if !errors.Is(err, node.ErrFolderInUse) {
			return nil, err
		}
		conn := &connection{}
		if conn.info, err = readStatus(c.folder.statusPath()); err == nil {
			conn.Client, err = conn.dial(ctx)
		}
		switch late := time.Since(began) > waitForFolder; {
		case err == nil:
			if need.network != nil && need.network.given() {
				c.stderr.note("A node is already running on this folder, and keeps its own name and network settings.")
			}
			return conn, nil
		case reasonOf(err) == string(node.ErrProtocol):
			return nil, err
		case late && errors.Is(err, fs.ErrNotExist):
			return nil, node.ErrTaken.Errorf("another program has the data folder %s, and no status file there says how to reach it; wait for it, or stop it", c.folder.path)
		case late:
			return nil, node.ErrUnreachable.Errorf("the node that is running on %s does not answer: %w; restart it", c.folder.path, err)
		}
		if err := pause.For(ctx, lockRetry); err != nil {
			return nil, err
		}
	}
}

// serveOffline takes over n, and opens no socket.
func (c *connector) serveOffline(n *node.Node) (*connection, error) {
	pipes := pipe.Listen()
	own, err := startService(n, sidecar.Options{Listener: pipes, Logger: c.stderr.logger()})
	if err != nil {
		return nil, err
	}
	return &connection{ownNode: own, info: own.server.Info(), options: remote.Options{DialContext: pipes.DialContext}}, nil
}

// serveOnline takes over n, and lets other commands use it meanwhile.
func (c *connector) serveOnline(n *node.Node) (*connection, error) {
	socket, err := net.Listen("tcp", defaultAPI)
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	listener := drain.New(socket)
	own, err := startService(n, sidecar.Options{Listener: listener, Logger: c.stderr.logger()})
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	status := own.ready()
	byAddress := strings.NewReplacer("localhost", "127.0.0.1") // the name may mean ::1 first
	status.API, status.HTTP = byAddress.Replace(status.API), byAddress.Replace(status.HTTP)
	if err := own.publish(status, c.folder.statusPath()); err != nil {
		return nil, errors.Join(err, own.close())
	}
	return &connection{ownNode: own, listener: listener, info: status.Info}, nil
}

// serveSelf takes over n, and connects to it.
func (c *connector) serveSelf(ctx context.Context, n *node.Node, offline bool) (*connection, error) {
	serve := c.serveOnline
	if offline {
		serve = c.serveOffline
	}
	conn, err := serve(n)
	if err != nil {
		return nil, err
	}
	if conn.Client, err = conn.dial(ctx); err != nil {
		return nil, errors.Join(err, conn.ownNode.close())
	}
	return conn, nil
}

// dial opens a further view on the same node.
func (conn *connection) dial(ctx context.Context) (*remote.Client, error) {
	return dial(ctx, conn.info, conn.options)
}
