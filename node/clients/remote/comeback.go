package remote

import "slices"

// comeback sorts what a new connection brings while the mirror is still that of the old one.
type comeback struct {
	underWay bool
	moves    int // the announcements still to come of the moves that brought the view back
	held     []Notification
}

// pass returns the notifications to apply now that n has come. A message or an office must
// not find the mirror out of date, so all but state and moves wait for the first snapshot.
// The moves that brought the view back are no news, nor is anything of a map that it only passed through.
func (b *comeback) pass(n Notification, mapID string) []Notification {
	if !b.underWay || n.reply != nil || n.Method == "state.changed" {
		return []Notification{n}
	}
	switch move := n.Method == "room.changing" || n.Method == "map.changing"; {
	case move && b.moves > 0:
		b.moves--
		return nil
	case n.Method == "room.changing": // snapshots come first in another room, and in none there are none
		*b = comeback{}
	case n.Method == "state.loaded":
		held := slices.DeleteFunc(b.held, func(held Notification) bool {
			var about struct {
				Map string `json:"map"`
			}
			_ = held.Decode(&about) // what is malformed names no map
			return about.Map != "" && about.Map != mapID
		})
		*b = comeback{}
		return append([]Notification{n}, held...)
	case !move:
		b.held = append(b.held, n)
		return nil
	}
	return []Notification{n}
}
