package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/hosting"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

// dialTimeout bounds a handshake, since a stale status file may name any program's port.
const dialTimeout = 3 * time.Second

// ready is the ready line and the status file.
type ready struct {
	sidecar.Info
	PID     int    `json:"pid"`
	Guests  string `json:"guests,omitempty"`
	Metrics string `json:"metrics,omitempty"`

	Room string `json:"room,omitempty"`
	hosting.Invitation
	*hosting.Content
	Rooms []hosting.Room `json:"rooms,omitempty"`

	// follow, if set, runs until the node stops, and calls changed when the rest has.
	follow func(changed func())
}

func readStatus(path string) (info sidecar.Info, err error) {
	file, err := os.Open(path)
	if err != nil {
		return info, err
	}
	defer file.Close()
	err = json.NewDecoder(io.LimitReader(file, maxInput)).Decode(&info)
	return info, err
}

// removeStatus removes a status file unless it has become another node's.
func removeStatus(path, token string) error {
	if info, err := readStatus(path); err == nil && info.Token == token {
		return robustio.RemoveAll(path)
	}
	return nil
}

func dial(ctx context.Context, info sidecar.Info, opts remote.Options) (*remote.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return remote.Dial(ctx, info.API, info.Token, opts)
}

// checkStatusFile refuses a --status-file that cannot be written, or is another running node's.
func checkStatusFile(ctx context.Context, folder *dataFolder, path string) error {
	if stat, err := os.Stat(path); err == nil && !stat.Mode().IsRegular() {
		return node.ErrInvalid.Errorf("the status file %s is a folder or a device; name a file", path)
	}
	ours, _ := readStatus(folder.statusPath()) // this folder's node is for the lock to find
	if info, err := readStatus(path); err == nil && info.Token != ours.Token {
		if client, err := dial(ctx, info, remote.Options{}); err == nil {
			client.Close()
			return node.ErrTaken.Errorf("the status file %s belongs to a node that is running; give this one its own", path)
		}
	}
	var probe *os.File
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		probe, err = os.CreateTemp(filepath.Dir(path), ".worldnode-*")
	}
	if err != nil {
		return node.ErrInvalid.Errorf("cannot write the status file %s: %w; choose another", path, input.WithoutPath(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

const publishRetry = time.Second

// keepPublished publishes each change of status until ctx ends, and tries again
// after a failure. failed is how the last try went.
func keepPublished(ctx context.Context, status ready, failed error, log *slog.Logger, publish func(ready) error) {
	now, changes := status.clone(), make(chan ready)
	var following sync.WaitGroup
	defer following.Wait()
	if status.follow != nil {
		following.Go(func() {
			status.follow(func() {
				select {
				case changes <- status.clone():
				case <-ctx.Done():
				}
			})
		})
	}
	for warned := false; ; failed = publish(now) {
		var retry <-chan time.Time
		if failed != nil && !warned {
			log.Warn("the status file was not written; still trying", "err", failed)
		}
		warned = failed != nil
		if warned {
			retry = time.After(publishRetry)
		}
		select {
		case <-ctx.Done():
			return
		case now = <-changes:
		case <-retry:
		}
	}
}

// clone copies what follow changes.
func (r ready) clone() ready {
	r.Rooms = slices.Clone(r.Rooms)
	if len(r.Rooms) > 0 {
		r.repeatFirstRoom()
	}
	return r
}

// repeatFirstRoom sets the fields at the top of a host's ready line.
func (r *ready) repeatFirstRoom() {
	first := r.Rooms[0]
	r.Room, r.Invitation, r.Content = first.Room, first.Invitation, &first.Content
}
