package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/pace"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/parent"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/systemd"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/state/disk"
)

const (
	lockRetry = 10 * time.Millisecond
	// A starting node waits longer for a short command, or for a node that is
	// stopping, than for one whose status file says that it means to stay.
	waitForNode    = 1500 * time.Millisecond
	waitForCommand = 5 * time.Second

	defaultAPI = "127.0.0.1:0"
)

// serviceFlags belong to run and host.
type serviceFlags struct {
	networkFlags
	api         string
	origins     []string
	allowRemote bool
	keepAddress bool
	statusFile  string
	parentPID   int
	monitor     monitorFlags
	guests      guestFlags   // only a host has these
	node        node.Options // all but the network's
}

func (f *serviceFlags) add(cmd *cobra.Command) {
	f.networkFlags.add(cmd)
	f.monitor.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.api, "api", defaultAPI, "serve games on `HOST:PORT`; port 0 is any that is free")
	flags.StringArrayVar(&f.origins, "allow-origin", nil, "let web pages from `ORIGIN` use the API; repeatable")
	flags.BoolVar(&f.allowRemote, "allow-remote-api", false, "let --api be reached from other machines, unencrypted")
	flags.BoolVar(&f.keepAddress, "keep-address", false, "use the API's last port and token again, so that a page can reconnect after a restart")
	flags.StringVar(&f.statusFile, "status-file", "", "write the ready line to `FILE` as well as to DIR/status.json")
	flags.IntVar(&f.parentPID, "parent-pid", 0, "stop when the process `PID` ends")
	flags.BoolVar(&f.node.Unwilling, "no-authority", false, "never be elected authority or simulator, as suits a weak machine or line")
	flags.StringVar(&f.node.RefereeDir, "referee", "", "check a share of the collision answers, and write each mismatch to a file in `DIR`")
	flags.Float64Var(&f.node.RefereeRate, "referee-rate", 0.01, "the `SHARE` of answers that --referee checks, up to 1")
	flags.Var((*roomLimit)(&f.node.RoomLimit), "room-limit", "the most disk that each room may use, such as 500MB or 2GiB (default: no limit)")
	must(cmd.MarkFlagDirname("referee"))
}

// service is a node with its sidecar.
type service struct {
	node        *node.Node
	server      *sidecar.Server
	statusFiles []string // those written so far
}

// startService takes over n, and closes it if it fails.
func startService(n *node.Node, opts sidecar.Options) (*service, error) {
	server, err := sidecar.Start(n, opts)
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return &service{node: n, server: server}, nil
}

func (s *service) ready() ready { return ready{Info: s.server.Info(), PID: os.Getpid()} }

// publish writes status to each path that is not "".
func (s *service) publish(status ready, paths ...string) error {
	for _, path := range paths {
		if path == "" {
			continue
		}
		if err := sidecar.WriteStatusFile(path, status); err != nil {
			return err
		}
		if !slices.Contains(s.statusFiles, path) {
			s.statusFiles = append(s.statusFiles, path)
		}
	}
	return nil
}

// close removes the status files first: once the folder is unlocked they may be the next node's.
func (s *service) close() (err error) {
	s.node.SetWilling(false) // now, because a game can take a second to hang up
	for _, path := range s.statusFiles {
		err = errors.Join(err, removeStatus(path, s.server.Info().Token))
	}
	return errors.Join(err, s.server.Close(), s.node.Close())
}

// serve runs a node until a signal or the parent's death. prepare runs before
// the node says that it is ready; it adds to the ready line, and prints its
// part of the text form. Its context ends before the node closes.
func serve(env *environment, cmd *cobra.Command, f serviceFlags, prepare func(context.Context, *node.Node, *ready) error) (err error) {
	ctx, cancel, err := untilParentEnds(cmd, f.parentPID)
	if err != nil {
		return err
	}
	defer cancel()
	opts := sidecar.Options{Addr: cmp.Or(f.api, defaultAPI), AllowRemote: f.allowRemote, Origins: f.origins, Logger: env.stderr.logger()}
	if err := preflight(ctx, env.folder, f, opts); err != nil {
		return preferFolderInUse(ctx, env.folder, err)
	}
	f.monitor.RoomLimit = f.node.RoomLimit
	monitor, err := startMonitor(env.stderr, cmd, f.monitor)
	if err != nil {
		return preferFolderInUse(ctx, env.folder, err)
	}
	defer monitor.Close()
	guests, err := f.guests.open(env.folder.path, env.stderr.logger())
	if err != nil {
		return preferFolderInUse(ctx, env.folder, err)
	}
	defer func() { _ = guests.close() }() // once it is served, its error is reported below
	lifecycle := lifecycleLog{env.stderr.logger(), f.node.Dedicated}
	lifecycle.record("", "starting", "version", buildVersion().Version, "data", env.folder.path, "pid", os.Getpid())
	f.applyTo(&f.node)
	n, err := env.folder.openWhenFree(ctx, f.node)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if f.keepAddress {
		opts = env.folder.withKeptAddress(opts)
	}
	s, err := startService(n, opts)
	if err != nil {
		return err
	}
	defer func() {
		lifecycle.record(systemd.Stopping, "stopping", "why", cmp.Or(context.Cause(ctx), errors.New("it could not start")))
		cancel()
		err = errors.Join(err, monitor.Close(), guests.close(), s.close())
		lifecycle.record("", "stopped")
	}()

	if f.keepAddress {
		if err := env.folder.keepAddress(s.server.Info()); err != nil {
			return err
		}
	}
	monitor.Watch(n, false)
	status := s.ready()
	status.Metrics, status.Guests = monitor.URL(), guests.url
	if err := prepare(ctx, n, &status); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := guests.serve(n, env.stderr.logger()); err != nil {
		return err
	}
	monitor.Watch(n, true)
	// A node on a full disk can still be read, and a game has the ready line.
	unwritten := s.publish(status, env.folder.statusPath())
	if unwritten != nil && !errors.Is(disk.Explain(unwritten), node.ErrDiskFull) {
		return unwritten
	}
	if err := s.publish(status, f.statusFile); err != nil {
		return err
	}
	lifecycle.record(systemd.Ready, "ready", "member", n.ID(), "listening", n.Addrs(), "api", status.API, "guests", status.Guests, "metrics", status.Metrics)
	announce(env, n, status, cmp.Or(f.statusFile, env.folder.statusPath()))
	var pacing sync.WaitGroup
	defer pacing.Wait() // keepPublished returns only once ctx has ended
	pacing.Go(func() { pace.Threads(ctx) })
	keepPublished(ctx, status, unwritten, env.stderr.logger(), func(now ready) error { return s.publish(now, env.folder.statusPath(), f.statusFile) })
	return nil
}

// untilParentEnds returns the command's context, which with --parent-pid also ends with that process.
func untilParentEnds(cmd *cobra.Command, pid int) (context.Context, func(), error) {
	if !cmd.Flags().Changed("parent-pid") {
		ctx, cancel := context.WithCancel(cmd.Context())
		return ctx, cancel, nil
	}
	ctx, stop, err := parent.Watch(cmd.Context(), pid)
	if err != nil {
		return nil, nil, node.ErrInvalid.Errorf("--parent-pid %d: %w; give the id of the game that starts the node", pid, err)
	}
	return ctx, stop, nil
}

// unlessStopped drops the error of a step that was cut short by a request to stop.
func unlessStopped(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// announce says that the node is ready. The token stays out of the text form, which ends up in logs.
func announce(env *environment, n *node.Node, status ready, statusFile string) {
	env.out.json(status)
	rows := [][]string{{"member", describeMember(n.ID(), n.Name())}, {"data", env.folder.path}}
	rows = append(rows, labelled("listening", n.Addrs())...)
	rows = append(rows, []string{"api", fmt.Sprintf("%s (its token is in %s)", status.API, statusFile)})
	if status.Guests != "" {
		rows = append(rows, []string{"guests", status.Guests})
	}
	if status.Metrics != "" {
		rows = append(rows, []string{"metrics", status.Metrics + "/metrics"})
	}
	env.out.table(rows...)
	env.out.line("Ready. Ctrl-C stops the node.")
	if err := env.out.flush(); err != nil { // the status file serves without it
		env.stderr.logger().Warn("the ready line was not printed", "err", err)
		env.out.err = nil
	}
}
