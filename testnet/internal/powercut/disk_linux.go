package powercut

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// fileSystem says how to make and mount one kind.
type fileSystem struct{ name, mkfs, options string }

var (
	// Without noauto_da_alloc, ext4 itself writes out a file that replaces another, which would hide a missing sync.
	ext4 = fileSystem{"ext4", "mkfs.ext4 -q -N 16384 -E lazy_journal_init=1", "loop,noauto_da_alloc,noinit_itable"}
	xfs  = fileSystem{"xfs", "mkfs.xfs -q -m reflink=1", "loop,nouuid"}
)

const diskSize = 1 << 30

// Missing returns what this machine lacks for Run, or nil.
func Missing() error {
	for _, program := range []string{"mount", "mkfs.ext4", "mkfs.xfs"} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return control.Close()
}

// disk is a file system whose power can be cut. It is the top of a stack:
//
//	dir/mounted        the node's file system, on a loop device over
//	dir/images/disk    a file on XFS, which can copy it atomically, on a loop device over
//	dir/images.xfs     a file on a tmpfs, so that no sync reaches the machine's own disk
type disk struct {
	kind fileSystem
	dir  string
}

func (d *disk) path(name string) string { return filepath.Join(d.dir, name) }
func (d *disk) root() string            { return d.path("mounted") }

func newDisk(dir string, kind fileSystem) (*disk, error) {
	d := &disk{kind, dir}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", 3*diskSize)); err != nil {
		return nil, fmt.Errorf("mount a tmpfs: %w", err)
	}
	err := xfs.create(d.path("images.xfs"), 3*diskSize, d.path("images"))
	if err == nil {
		err = kind.create(d.path("images/disk"), diskSize, d.root())
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// close takes away the whole stack. Each loop device frees itself once it is unused.
func (d *disk) close() error { return unix.Unmount(d.dir, unix.MNT_DETACH) }

func (f fileSystem) create(image string, size int64, at string) error {
	if err := errors.Join(os.WriteFile(image, nil, 0o600), os.Truncate(image, size), os.Mkdir(at, 0o700)); err != nil {
		return err
	}
	if err := command(append(strings.Fields(f.mkfs), image)...); err != nil {
		return err
	}
	return f.mount(image, at)
}

func (f fileSystem) mount(image, at string) error {
	return command("mount", "--no-mtab", "-t", f.name, "-o", f.options, image, at)
}

func command(args ...string) error {
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, out)
	}
	return nil
}

// cut copies the device as it is now. A reflink locks the file, so the loop device's writes are wholly before it or after it.
func (d *disk) cut() error {
	from, err := os.Open(d.path("images/disk"))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(d.path("images/copy"))
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlFileClone(int(to.Fd()), int(from.Fd())), to.Close())
}

// powerOn mounts what cut has copied, which replays its journal. Nothing may be using the disk.
func (d *disk) powerOn() error {
	// The mount may outlive the call, while a child that this process has forked still holds a copy of a descriptor.
	if err := unix.Unmount(d.root(), unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount the disk: %w", err)
	}
	if err := os.Rename(d.path("images/copy"), d.path("images/disk")); err != nil {
		return err
	}
	return d.kind.mount(d.path("images/disk"), d.root())
}

// writeSomeBack does what the kernel may do at any time: it sends the device some of the
// unsynced pages and not others, and commits the journal with every name and size in it.
func (d *disk) writeSomeBack(random *rand.Rand) error {
	err := filepath.WalkDir(d.root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return writePagesBack(path, []float64{0, 0.5, 0.5, 1}[random.IntN(4)], random)
	})
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(d.root(), "journal")
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func writePagesBack(path string, share float64, random *rand.Rand) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	page := int64(os.Getpagesize())
	for at := int64(0); err == nil && at < info.Size(); at += page {
		if random.Float64() < share {
			err = unix.SyncFileRange(int(file.Fd()), at, page, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		}
	}
	return err
}
