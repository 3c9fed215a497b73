package roles

import "github.com/worldnode/worldnode/routes"

// This file is what the membership says of storage. Package state counts the bytes, and holds members to it.

const (
	// DefaultQuota is the MemberQuota of a room that has set none.
	DefaultQuota = 1 << 30
	// InviteQuotas is how many times MemberQuota those who came in by one invite may store together. A new identity costs nothing.
	InviteQuotas = 4

	minQuota = 1000 // which catches a size whose unit was left out
	maxQuota = 1 << 50
)

// CheckMemberQuota refuses a number of bytes that cannot be a room's quota.
func CheckMemberQuota(bytes int64) error {
	if bytes != 0 && (bytes < minQuota || bytes > maxQuota) {
		return Invalid.Errorf("member_quota is in bytes, and %d is not from %d to %d; give a size in that range, or 0 for no limit", bytes, minQuota, int64(maxQuota))
	}
	return nil
}

func (v view) quota(l *Log) int64 {
	if n := v.choose(l.quotas); n != nil {
		return int64(n.Quota)
	}
	return DefaultQuota
}

// Sharers returns, in no order, the peers and read-only members who came in by the same invite as m, which is one
// of them. It is nil for a member of any other role, so a ban frees the others of what a vandal has stored.
func (s *State) Sharers(m Member) []Member { return s.sharers[m] }

func (v view) sharers(l *Log) map[Member][]Member {
	byInvite := map[*invite][]Member{}
	for m, p := range l.people {
		// A void admit counts too, since a role that was set on top of it stands.
		admit := (view{seen: v.seen}).choose(p.admits)
		if role := v.role(p); admit != nil && role != routes.None && role < routes.Mod {
			byInvite[admit.invite] = append(byInvite[admit.invite], m)
		}
	}
	sharers := map[Member][]Member{}
	for _, group := range byInvite {
		for _, m := range group {
			sharers[m] = group
		}
	}
	return sharers
}

// HighestQuota returns the highest quota that any entry has set, void or not, or the default. It is 0 if one has set no limit.
func (s *State) HighestQuota() int64 { return s.highestQuota }

func (l *Log) highestQuota() int64 {
	highest := int64(DefaultQuota)
	for _, n := range l.quotas {
		if n.Quota == 0 {
			return 0
		}
		highest = max(highest, int64(n.Quota))
	}
	return highest
}
