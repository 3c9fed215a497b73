package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// prepared returns a copy of the folder of this name and size, which build fills
// if the cache lacks it. Whatever build starts is stopped before the folder is kept.
func (t *trial) prepared(name string, size int, build func(t *trial, dir string)) string {
	name = fmt.Sprint(name, "-", size)
	kept := filepath.Join(t.cache, name)
	if _, err := os.Stat(kept); errors.Is(err, fs.ErrNotExist) {
		log.Println("preparing", name)
		part := kept + ".part"
		t.check(errors.Join(os.RemoveAll(part), os.Mkdir(part, 0o700)))
		t.check(attempt(t.ctx, t.settings, name, t.scale, func(t *trial) { build(t, part) }))
		t.check(os.Rename(part, kept))
	}
	dir := t.tempDir()
	t.check(copyTree(kept, dir))
	return dir
}

// preparedRoom returns the data folders of a room's members, the owner's first.
func (t *trial) preparedRoom(name string, size, members int, fill func(game)) (dirs []string) {
	all := t.prepared(fmt.Sprint(worldnode, "-", members, "-", name), size, func(t *trial, dir string) {
		var nodes []*sidecar
		for i := range members {
			nodes = append(nodes, t.runNode(filepath.Join(dir, strconv.Itoa(i))))
		}
		fill(nodes[0].create(roomName))
		t.gather(roomName, nodes...)
	})
	for i := range members {
		dirs = append(dirs, filepath.Join(all, strconv.Itoa(i)))
	}
	return dirs
}

// runRoom starts a node in each folder, and waits until they agree.
func (t *trial) runRoom(dirs []string) (nodes []*sidecar) {
	for _, dir := range dirs {
		nodes = append(nodes, t.runNode(dir))
	}
	t.gather(roomName, nodes...)
	t.awaitIdle(nodes...)
	return nodes
}

// awaitIdle lets nodes finish compacting the folders that they have just opened.
func (t *trial) awaitIdle(nodes ...*sidecar) {
	t.sleep(t.span(1500 * time.Millisecond)) // they begin within a second
	t.await("the nodes to become idle", func() bool {
		return !slices.ContainsFunc(nodes, func(n *sidecar) bool { return n.coresOver(200*time.Millisecond) > 0.15 })
	})
}

func copyTree(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o700)
		}
		return copyFile(filepath.Join(from, path), filepath.Join(to, path))
	})
}

// copyFile syncs, so that the disk is not still writing the copy during a measurement.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
