package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// ErrOverQuota means that a member, or all who came in by its invite, store as much as the room allows.
var ErrOverQuota = errors.New("the room's quota is used up")

// Allowance is a room's quota as it binds one member. It has four marks:
//
//	Quota      a writer makes no write past it,
//	margin     except one that erases, or makes nothing larger
//	Slack      a receiver takes no commit or blob past it,
//	turnover   except a commit that erases, or replaces one of its writer's
//
// The receivers' marks are higher so that an honest member's commits fit in any order of arrival. At worst a receiver holds
// all that the member had and is given all that it has now, and can let go of nothing until the last of those: twice the margin.
// An erase that takes a value away passes every mark.
type Allowance struct {
	Quota   int64
	Member  roles.Member
	sharers []roles.Member
}

// Usage is the bytes that a member stores, and those of all who came in by its invite, itself included.
type Usage struct{ Own, Shared int64 }

// Plus returns the usage once the member has stored more.
func (u Usage) Plus(bytes int64) Usage { return Usage{u.Own + bytes, u.Shared + bytes} }

// Within reports whether the usage is at or under one of an allowance's marks.
func (u Usage) Within(mark int64) bool { return u.Own <= mark && u.Shared <= roles.InviteQuotas*mark }

// AllowanceOf returns false if no quota binds a member.
func AllowanceOf(members *roles.State, m roles.Member) (Allowance, bool) {
	if !HasQuota(members, m) {
		return Allowance{}, false
	}
	return Allowance{members.MemberQuota, m, members.Sharers(m)}, true
}

// HasQuota reports whether a quota binds a member.
func HasQuota(members *roles.State, m roles.Member) bool {
	return members.MemberQuota != 0 && members.Role(m) < routes.Mod
}

// Vouches reports whether whatever a member holds of a writer's is taken from it, past any quota. It has applied the quota itself, and
// could fill the disk anyway. That is how a room whose members are over the quota still reaches a newcomer whole.
func Vouches(members *roles.State, holder, writer roles.Member) bool {
	info := members.Members[holder]
	return info.Role >= routes.Mod || info.Host && info.Role != routes.None && holder != writer
}

// minSlack covers what a writer cannot know of a commit's size before it signs, however small the quota is.
const minSlack = 64 << 10

func (a Allowance) margin() int64 { return (a.Quota + a.Slack()) / 2 }

// Slack returns the mark to which receivers hold the member.
func (a Allowance) Slack() int64 { return a.Quota + max(a.Quota/4, minSlack) }

func (a Allowance) turnover() int64 { return a.Quota + a.Slack() }

// Usage adds up what stored gives for the member and for those who share its invite.
func (a Allowance) Usage(stored func(roles.Member) int64) Usage {
	own := stored(a.Member)
	u := Usage{own, min(own, a.turnover())}
	for _, m := range a.sharers {
		if m != a.Member { // what a former mod has stored does not shut the others out
			u.Shared += min(stored(m), a.turnover())
		}
	}
	return u
}

// Covers reports whether what some member stores counts in Usage.
func (a Allowance) Covers(m roles.Member) bool { return m == a.Member || slices.Contains(a.sharers, m) }

// Refuse returns the error for something that would add some bytes to a usage.
func (a Allowance) Refuse(members *roles.State, u Usage, more int64) error {
	size := func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
	who := fmt.Sprintf("%s stores %s, and member_quota is %s", members.Describe(a.Member), size(u.Own), size(a.Quota))
	if u.Own+more <= a.Quota {
		who = fmt.Sprintf("those who came in by the invite of %s store %s, and together may have %d times member_quota, which is %s",
			members.Describe(a.Member), size(u.Shared), roles.InviteQuotas, size(a.Quota))
	}
	return roles.TooLarge.Errorf("%w: %s, so %s more does not fit; erase keys or links to blobs, ask an admin to raise member_quota, "+
		"or ask the owner to compact the room, which frees what others have overwritten and what was erased by prefix", ErrOverQuota, who, size(more))
}
