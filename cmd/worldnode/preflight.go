package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"

	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/save"
)

// preflight finds what would stop a node from starting, before its folder is touched.
func (c *cli) preflight(ctx context.Context, f serviceFlags, opts sidecar.Options) error {
	if err := c.checkNetwork(f.networkFlags); err != nil {
		return err
	}
	if err := checkAPI(opts); err != nil {
		return err
	}
	if f.node.Starter != "" {
		if _, _, err := save.Peek(f.node.Starter); err != nil {
			return fmt.Errorf("--starter: %w", err)
		}
	}
	if f.statusFile == "" {
		return nil
	}
	return c.checkStatusFile(ctx, f.statusFile)
}

// checkNetwork tries the addresses of --listen for a moment, under a throwaway identity.
func (c *cli) checkNetwork(f networkFlags) error {
	if err := roles.CheckName(strings.TrimSpace(f.name)); err != nil || len(f.listen) == 0 {
		return err
	}
	var seed [32]byte
	rand.Read(seed[:])
	trial, err := replicate.Listen(replicate.Config{
		Identity: roles.NewIdentity(seed), Listen: f.listen, Loopback: c.loopback, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	return trial.Close()
}

// checkAPI tries the sidecar's options for a moment.
func checkAPI(opts sidecar.Options) error {
	err := opts.Check()
	if err != nil && strings.HasSuffix(err.Error(), "allow remote clients") {
		return fmt.Errorf("%w with --allow-remote-api", err)
	}
	return err
}
