// Package folder is a node's data folder: its lock, its format version and its identity.
//
// One process at a time has a folder open, and one of a newer format is refused untouched.
package folder

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/filesync"
)

// Format is the version of everything in the folder. A build refuses a higher one untouched.
//
// Format 2 only adds to what format 1 could hold, so an older folder needs no conversion. But a build of
// format 1 would take the additions for damage, and drop them in a repair, so Open marks the folder first.
const Format = 2

const (
	lockFile     = "lock"
	formatFile   = "format"
	identityFile = "identity.key"
	storeDir     = "store"
	spareFile    = storeDir + ".spare"
	keptDir      = "kept"
	blobDir      = "blobs"
	saveDir      = "saves"
	formatPrefix = "worldnode data format "
)

// ErrInUse means that another node has the folder open.
var ErrInUse = errors.New("another worldnode is using it")

// Folder is a data folder that this process has locked.
type Folder struct {
	Identity *roles.Identity
	dir      string
	absolute string
	lock     *flock.Flock
}

// Open locks the folder, and sets it up if it is new or of an older format.
func Open(dir string) (*Folder, error) {
	f, format, err := lock(dir)
	if err != nil {
		return nil, err
	}
	if format < Format {
		err = writeFormat(dir)
	}
	if err == nil {
		err = f.takeImport()
	}
	if err == nil {
		err = f.loadIdentity(true)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Look is Open for a folder that is only to be read.
func Look(dir string) (*Folder, error) {
	if _, err := os.Stat(filepath.Join(dir, formatFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, roles.NotFound.Errorf("%s is not a data folder; check the path", dir)
	}
	f, _, err := lock(dir)
	if err != nil {
		return nil, err
	}
	if err := f.loadIdentity(false); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// lock also returns the folder's format, which is 0 if it is new.
func lock(dir string) (_ *Folder, format int, _ error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		err = filesync.MkdirAll(dir)
	}
	if err != nil {
		return nil, 0, roles.Invalid.Errorf("cannot use %s as the data folder: %w; choose another", dir, err)
	}
	f := &Folder{dir: dir, absolute: absolute, lock: flock.New(filepath.Join(dir, lockFile))}
	format, err = f.checkFormat()
	if err != nil {
		return nil, 0, err
	}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, 0, roles.Invalid.Errorf("cannot lock the data folder %s: %w; choose one that you can write to", dir, err)
	} else if !locked {
		return nil, 0, roles.Taken.Errorf("cannot open the data folder %s: %w; stop that one, or give this one a folder of its own", dir, ErrInUse)
	}
	if err := f.checkOwner(); err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, format, nil
}

// StoreDir returns where the rooms are stored.
func (f *Folder) StoreDir() string { return filepath.Join(f.dir, storeDir) }

// BlobDir returns where a room's blobs are stored.
func (f *Folder) BlobDir(room roles.ID) string { return filepath.Join(f.dir, blobDir, room.String()) }

// SavesDir returns the folder that holds each room's SaveDir, and the files of work under way.
func (f *Folder) SavesDir() string { return filepath.Join(f.absolute, saveDir) }

// SaveDir returns where a room's saves are kept. Other programs are told it, so it is absolute.
func (f *Folder) SaveDir(room roles.ID) string { return filepath.Join(f.SavesDir(), room.String()) }

// KeptFile returns where a host stores a room's kept realtime keys.
func (f *Folder) KeptFile(room roles.ID) string { return filepath.Join(f.dir, keptDir, room.String()) }

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

func writeFormat(dir string) error {
	return filesync.WriteFile(filepath.Join(dir, formatFile), fmt.Appendf(nil, "%s%d\n", formatPrefix, Format))
}

func (f *Folder) checkFormat() (format int, err error) {
	path := filepath.Join(f.dir, formatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	number, ours := strings.CutPrefix(strings.TrimSpace(string(text)), formatPrefix)
	found, numberErr := strconv.Atoi(number)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return 0, roles.Forbidden.Errorf("cannot read the data folder: %w; run this as the user that it belongs to", err)
	case err != nil:
		return 0, fmt.Errorf("read the data folder's format: %w", err)
	case !ours || numberErr != nil || found < 1:
		return 0, roles.Invalid.Errorf("%s is not worldnode's, or is damaged; choose another data folder, or restore this one from a backup", path)
	case found > Format:
		return 0, roles.Protocol.Errorf("the data folder %s is of format %d and this build reads up to %d; upgrade worldnode", f.dir, found, Format)
	}
	return found, nil
}

func (f *Folder) loadIdentity(create bool) error {
	path := filepath.Join(f.dir, identityFile)
	text, err := os.ReadFile(path)
	if err == nil {
		if f.Identity, err = roles.ParseIdentity(text); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the identity: %w", err)
	}
	if f.hasStore() || !create {
		return roles.Invalid.Errorf("%s is missing, and the rooms in that folder belong to it; restore it from a backup, or use a new data folder", path)
	}
	var seed [32]byte
	rand.Read(seed[:])
	f.Identity = roles.NewIdentity(seed)
	return filesync.WriteFile(path, f.Identity.Export())
}

// hasStore counts the spare file too, from which a lost store gets its rooms back.
func (f *Folder) hasStore() bool {
	_, storeErr := os.Stat(f.StoreDir())
	_, spareErr := os.Stat(filepath.Join(f.dir, spareFile))
	return storeErr == nil || spareErr == nil
}
