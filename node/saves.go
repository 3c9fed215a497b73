package node

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/filesync"
)

// SaveExtension ends the name of a save's file.
const SaveExtension = save.Extension

// SaveInfo describes a save.
type SaveInfo struct {
	Name, Path  string
	Size        int64
	Time        time.Time
	Room, Saver string // their ids; either may be "" in an export that was written by hand
	// Keys counts the values of every map. MissingBlobs is 0 unless the save is partial.
	Keys, Blobs, MissingBlobs int
	// Scheduled is set if Autosave made it.
	Scheduled bool
	// Problem is why the file cannot be loaded, as far as its two ends tell.
	Problem error
}

func saveInfoOf(s archive.Info) SaveInfo {
	info := SaveInfo{
		Name: s.Name, Path: s.Path, Size: s.Size, Time: s.Header.Time, Scheduled: s.Header.Scheduled, Problem: s.Problem,
		Keys: int(s.Totals.Values), Blobs: int(s.Totals.Blobs), MissingBlobs: int(s.Totals.Missing),
	}
	if s.Header.Room != (roles.ID{}) {
		info.Room = s.Header.Room.String()
	}
	if s.Header.Saver != (roles.Member{}) {
		info.Saver = s.Header.Saver.String()
	}
	return info
}

// SaveDir returns the folder that holds the room's saves, each as NAME.wnsave.
func (r *Room) SaveDir() string { return r.archive.Dir }

// Saves lists the room's saves, newest first, once those under way are written.
func (r *Room) Saves(ctx context.Context) ([]SaveInfo, error) {
	found, err := r.archive.List(ctx)
	saves := make([]SaveInfo, len(found))
	for i, s := range found {
		saves[i] = saveInfoOf(s)
	}
	return saves, err
}

// FindSave finds a save by its name in any letter case, once those under way are written.
func (r *Room) FindSave(ctx context.Context, name string) (SaveInfo, error) {
	info, found, err := r.archive.Find(ctx, name)
	if err == nil && !found {
		err = ErrNotFound.Errorf("the room %q has no save called %q; list its saves to see what there is", r.Name(), name)
	}
	return saveInfoOf(info), err
}

// DeleteSave removes the save that FindSave finds.
func (r *Room) DeleteSave(ctx context.Context, name string) error {
	info, err := r.FindSave(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Remove(info.Path); err != nil {
		return err
	}
	return filesync.SyncDir(r.SaveDir())
}

// SaveName returns a name as Save would spell it. It refuses one that would not
// be a plain file name on Linux, macOS and Windows alike.
func SaveName(name string) (string, error) { return save.CleanName(name) }

// SameSaveName reports whether two names are one save's, as some file system takes them for one.
func SameSaveName(a, b string) bool { return save.SameName(a, b) }

// PeekSave describes a save from its two ends, or an export from its first line, which has no counts. It needs no node.
func PeekSave(path string) (SaveInfo, error) {
	info := saveInfoOf(archive.Describe(path))
	return info, info.Problem
}

// ExportOptions says how to export a save.
type ExportOptions struct{ Progress Progress }

// ExportSave writes a save's file as JSON Lines, which Load and LoadAsNew read
// too. It needs no node, and writes nothing unless the whole file is sound.
func ExportSave(ctx context.Context, path string, to io.Writer, opts ExportOptions) (SaveInfo, error) {
	file, err := save.Open(ctx, path, os.TempDir(), save.Progress(opts.Progress))
	if err != nil {
		return SaveInfo{}, err
	}
	defer file.Close()
	info := archive.Describe(path)
	info.Header, info.Totals, info.Problem = file.Header, file.Totals, nil
	return saveInfoOf(info), file.Export(ctx, to, save.Progress(opts.Progress))
}
