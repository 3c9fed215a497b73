package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/worldnode/worldnode/state/save"
)

const autosaveLayout = "auto-20060102-150405"

var autosaveName = regexp.MustCompile(`^auto-\d{8}-\d{6}(-\d+)?$`)

// Autosave is one turn of a schedule. Unless the room is as it was at the last
// turn, it saves under a name like auto-20260131-180000, in UTC. Then it deletes
// all but the newest keep of the saves that it has made and that nobody has
// renamed or replaced. A blob that cannot be had makes the save partial.
func (r *Room) Autosave(ctx context.Context, keep int) (info SaveInfo, made bool, err error) {
	if keep < 1 {
		return info, false, ErrInvalid.Errorf("a schedule must keep at least 1 save, not %d", keep)
	}
	all, err := r.Saves(ctx)
	if err != nil {
		return info, false, err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(s SaveInfo) bool {
		return !s.Scheduled || s.Problem != nil || !autosaveName.MatchString(s.Name)
	})
	snap := replica{r}.Snapshot()
	unchanged := len(own) > 0 && own[0].digest == snap.Digest()
	if snap.Release(); unchanged && own[0].MissingBlobs == 0 {
		return own[0], false, nil
	}

	stem := r.node.now().UTC().Format(autosaveLayout)
	name := stem
	for n := 2; slices.ContainsFunc(all, func(s SaveInfo) bool { return save.SameName(s.Name, name) }); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	// A partial save is worth repeating only if it can now be whole.
	info, err = r.Save(ctx, name, SaveOptions{Partial: !unchanged, scheduled: true})
	if unchanged && errors.Is(err, ErrNotReady) {
		return own[0], false, nil
	} else if err != nil {
		return info, false, err
	}
	for _, old := range own[min(keep-1, len(own)):] {
		err = errors.Join(err, os.Remove(old.Path))
	}
	return info, true, err
}
