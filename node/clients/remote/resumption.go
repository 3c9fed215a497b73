package remote

import "slices"

// resumption sorts what a new connection brings while the mirror is still that of the old one.
type resumption struct {
	underWay bool
	moves    int // the announcements still to come of the moves that brought the view back
	held     []Notification
}

// pass returns the notifications to apply now that n has come. A message or a change of authority must
// not find the mirror out of date, so all but state and moves wait for the first snapshot.
// The moves that brought the view back are no news, nor is anything of a map that it only passed through.
func (r *resumption) pass(n Notification, mapID string) []Notification {
	if !r.underWay || n.reply != nil || n.Method == "state.changed" {
		return []Notification{n}
	}
	switch move := n.Method == "room.changing" || n.Method == "map.changing"; {
	case move && r.moves > 0:
		r.moves--
		return nil
	case n.Method == "room.changing": // snapshots come first in another room, and in none there are none
		*r = resumption{}
	case n.Method == "state.loaded":
		held := slices.DeleteFunc(r.held, func(held Notification) bool {
			var about struct {
				Map string `json:"map"`
			}
			_ = held.Decode(&about) // what is malformed names no map
			return about.Map != "" && about.Map != mapID
		})
		*r = resumption{}
		return append([]Notification{n}, held...)
	case !move:
		r.held = append(r.held, n)
		return nil
	}
	return []Notification{n}
}
