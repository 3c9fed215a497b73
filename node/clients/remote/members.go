package remote

import "context"

// TransferRoom makes another member the owner of the view's room, and this node an admin.
func (c *Client) TransferRoom(ctx context.Context, member string) error {
	return c.Call(ctx, "room.transfer", fields{"member": member}, nil)
}

// Replacement is what ReplaceMember did.
type Replacement struct {
	Member string `json:"member"`
	With   string `json:"with"`
	Role   string `json:"role"` // that With now has
	// Counts of keys. The overwritten ones are among those moved.
	Moved       int `json:"moved"`
	Overwritten int `json:"overwritten"`
	Skipped     int `json:"skipped"`
	// Keys holds those that were skipped or overwritten.
	Keys []ReplacedKey `json:"keys"`
}

// ReplacedKey is a key of the retired member's that was skipped, or one of its successor's that was overwritten.
type ReplacedKey struct {
	Map     string `json:"map"`
	Key     string `json:"key"`
	Skipped string `json:"skipped,omitzero"` // why
}

// ReplaceMember gives with the role and the owned keys of a member that has lost its identity, and retires that member.
func (c *Client) ReplaceMember(ctx context.Context, member, with string) (Replacement, error) {
	type page struct {
		Replacement
		Next string `json:"next"`
	}
	var all page
	err := c.Call(ctx, "member.replace", fields{"member": member, "with": with}, &all)
	for err == nil && all.Next != "" {
		var more page
		err = c.Call(ctx, "next_page", fields{"next": all.Next}, &more)
		all.Keys, all.Next = append(all.Keys, more.Keys...), more.Next
	}
	return all.Replacement, err
}
