package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

// preflight finds what would stop a node from starting, before its folder is touched.
func preflight(ctx context.Context, folder *dataFolder, f serviceFlags, opts sidecar.Options) error {
	if err := folder.checkNetwork(f.networkFlags); err != nil {
		return err
	}
	if err := checkAPI(opts); err != nil {
		return err
	}
	if f.node.Starter != "" {
		if _, err := node.PeekSave(f.node.Starter); err != nil {
			return fmt.Errorf("--starter: %w", err)
		}
	}
	if f.statusFile == "" {
		return nil
	}
	return checkStatusFile(ctx, folder, f.statusFile)
}

// preferFolderInUse turns the error of a port in use into that of the folder, if another node has
// it: two nodes started from one config meet at the port first, and another port would not help.
func preferFolderInUse(ctx context.Context, folder *dataFolder, err error) error {
	if !errors.Is(err, node.ErrTaken) || !folder.hasNode() {
		return err
	}
	n, openErr := folder.openWhenFree(ctx, node.Options{Offline: true})
	switch {
	case errors.Is(openErr, node.ErrFolderInUse):
		return openErr
	case openErr == nil:
		return errors.Join(err, n.Close())
	}
	return err
}

// checkAPI tries the sidecar's options for a moment.
func checkAPI(opts sidecar.Options) error {
	err := opts.Check()
	if errors.Is(err, sidecar.ErrNotLoopback) {
		return fmt.Errorf("%w with --allow-remote-api", err)
	}
	return err
}
