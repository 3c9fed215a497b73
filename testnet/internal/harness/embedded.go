package harness

import (
	"errors"
	"log/slog"
	"os"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// embedded is a node in this process.
type embedded struct {
	net    *Net
	node   *node.Node
	server *sidecar.Server
}

func startEmbedded(p *Peer) (*embedded, error) {
	opts := node.Options{
		Dir:    p.Dir,
		Logger: slog.New(slog.NewTextHandler(p.net.tb.Output(), &slog.HandlerOptions{Level: logLevel()})).With("node", p.index),
	}
	if configure := p.net.opts.Configure; configure != nil {
		configure(p.index, &opts)
	}
	opts.Loopback = true
	n, err := node.Open(opts)
	if err != nil {
		return nil, err
	}
	server, err := sidecar.Start(n, sidecar.Options{Logger: opts.Logger})
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	p.info = server.Info()
	return &embedded{p.net, n, server}, nil
}

// logLevel goes by the variable that the binary goes by.
func logLevel() (level slog.Level) {
	if level.UnmarshalText([]byte(os.Getenv("WORLDNODE_LOG_LEVEL"))) != nil {
		return slog.LevelWarn
	}
	return level
}

func (e *embedded) Stop() error { return errors.Join(e.server.Close(), e.node.Close()) }

func (e *embedded) Kill() error {
	var everyone []string
	for _, p := range e.net.Peers {
		everyone = append(everyone, p.ID)
	}
	return errors.Join(e.node.Block(everyone...), e.Stop())
}
