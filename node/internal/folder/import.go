package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/filesync"
)

// importFile holds an identity that waits for the next Open, so that importing
// needs no lock and can be asked of a running node.
const importFile = "identity.import"

// Import has the folder use id from its next Open on.
func Import(dir string, id *roles.Identity, replace bool) error {
	f := &Folder{dir: dir}
	if _, err := f.checkFormat(); err != nil {
		return err
	}
	if err := f.checkOwner(); err != nil {
		return err
	}
	if old := readIdentity(filepath.Join(dir, identityFile)); old != nil && old.Member() != id.Member() && !replace {
		return roles.Taken.Errorf("the data folder %s belongs to another identity, %s; import into a new folder, or choose to replace that one", dir, old.Member())
	}
	if err := filesync.MkdirAll(dir); err != nil {
		return err
	}
	return filesync.WriteFile(filepath.Join(dir, importFile), id.Export())
}

// readIdentity returns nil if the file is missing or damaged.
func readIdentity(path string) *roles.Identity {
	text, _ := os.ReadFile(path)
	id, _ := roles.ParseIdentity(text)
	return id
}

// takeImport puts a waiting identity in place. A folder whose own was lost or
// damaged keeps its rooms. Each step can be repeated after a crash.
func (f *Folder) takeImport() error {
	waiting, current := filepath.Join(f.dir, importFile), filepath.Join(f.dir, identityFile)
	id := readIdentity(waiting)
	if id == nil {
		return nil
	}
	if old := readIdentity(current); old != nil && old.Member() != id.Member() {
		if err := f.moveAway(old); err != nil {
			return fmt.Errorf("move the replaced identity away: %w", err)
		}
	}
	return filesync.Rename(waiting, current)
}

func (f *Folder) moveAway(old *roles.Identity) error {
	if !f.hasStore() {
		return nil // it has been moved, or never had a room
	}
	aside, err := os.MkdirTemp(f.dir, "replaced-"+old.Member().String()+"-")
	if err != nil {
		return err
	}
	if err := errors.Join(writeFormat(aside), filesync.WriteFile(filepath.Join(aside, identityFile), old.Export()), filesync.SyncDir(f.dir)); err != nil {
		return err
	}
	for _, name := range []string{spareFile, storeDir} {
		if err := filesync.Rename(filepath.Join(f.dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
