//go:build unix

package folder

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/worldnode/worldnode/roles"
)

// checkOwner keeps root out of another user's folder. Merely opening the store
// writes files, and with root's among them its owner could not open it again.
func (f *Folder) checkOwner() error {
	info, err := os.Stat(filepath.Join(f.dir, formatFile))
	if err != nil || os.Geteuid() != 0 {
		return nil //nolint:nilerr // a new folder is whoever's makes it
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid == 0 {
		return nil
	}
	id := strconv.FormatUint(uint64(stat.Uid), 10)
	name := "'#" + id + "'"
	if owner, err := user.LookupId(id); err == nil {
		name = owner.Username
	}
	return roles.Forbidden.Errorf("the data folder %s belongs to the user %s, who could not read what root writes in it; run this with sudo -u %[2]s", f.dir, name)
}
