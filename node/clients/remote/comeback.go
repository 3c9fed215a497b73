package remote

// comeback sorts what a new connection brings while the mirror is still that of the old one.
type comeback struct {
	underWay bool
	held     []Notification
}

// pass returns the notifications to apply now that n has come. A message or an office
// must not find the mirror out of date, so all but state waits for the first snapshot.
// The moves that brought the view back to its map are no news, nor is anything of another map that it passed through.
func (b *comeback) pass(n Notification, mapID string) []Notification {
	switch {
	case !b.underWay, n.reply != nil:
		return []Notification{n}
	case n.Method == "state.changed":
		return []Notification{n}
	case n.Method == "state.loaded":
		all := append([]Notification{n}, b.held...)
		*b = comeback{}
		return all
	}
	var about struct {
		Room *string `json:"room"`
		Map  string  `json:"map"`
	}
	_ = n.Decode(&about) // what is malformed names no place
	switch {
	case n.Method == "room.changing" && about.Room != nil && *about.Room == "": // the room was left, and no snapshot follows
		*b = comeback{}
		return []Notification{n}
	case n.Method != "room.changing" && n.Method != "map.changing" && (about.Map == "" || about.Map == mapID):
		b.held = append(b.held, n)
	}
	return nil
}
