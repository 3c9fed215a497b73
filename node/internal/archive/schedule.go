package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
)

const autosaveLayout = "auto-20060102-150405"

var autosaveName = regexp.MustCompile(`^auto-\d{8}-\d{6}(-\d+)?$`)

// Autosave is one turn of a schedule: it has write make a save unless the room is
// as it was at the last turn, and then deletes all but the newest keep of its own.
func (a *Archive) Autosave(ctx context.Context, keep int, write func(name string, opts Options) (Info, error)) (info Info, made bool, err error) {
	if keep < 1 {
		return info, false, roles.Invalid.Errorf("a schedule must keep at least 1 save, not %d", keep)
	}
	all, err := a.List(ctx)
	if err != nil {
		return info, false, err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(s Info) bool {
		return !s.Header.Scheduled || s.Problem != nil || !autosaveName.MatchString(s.Name)
	})
	snap := a.room.Snapshot()
	unchanged := len(own) > 0 && own[0].Header.Digest == snap.Digest()
	snap.Release()
	if unchanged && own[0].Totals.Missing == 0 {
		return own[0], false, nil
	}

	stem := a.Now().UTC().Format(autosaveLayout)
	name := stem
	for n := 2; slices.ContainsFunc(all, func(s Info) bool { return save.SameName(s.Name, name) }); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	// A partial save is worth repeating only if it can now be whole.
	info, err = write(name, Options{Partial: !unchanged, Scheduled: true})
	if unchanged && errors.Is(err, roles.NotReady) {
		return own[0], false, nil
	} else if err != nil {
		return info, false, err
	}
	for _, old := range own[min(keep-1, len(own)):] {
		err = errors.Join(err, os.Remove(old.Path))
	}
	return info, true, err
}
