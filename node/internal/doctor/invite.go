package doctor

import "github.com/worldnode/worldnode/replicate"

// JudgeInvite returns the fields of node.InviteReach, for an invite whose addresses have that span.
// The other arguments describe its maker.
func JudgeInvite(span replicate.Span, internet bool, nat replicate.NAT) (reach, advice string) {
	switch {
	case span == replicate.ThisMachine:
		return "local", "This invite works only on this computer. For friends elsewhere, start the node without --loopback, and with " + replicate.InternetSwitch + "."
	case span == replicate.ThisNetwork && internet:
		return "lan", "This invite works only on this network so far, because no public relay has answered. Check this computer's connection; `worldnode doctor` says more."
	case span == replicate.ThisNetwork:
		return "lan", "This invite works only on this network. For friends elsewhere, both of you turn on " + replicate.InternetSwitch + "."
	case span == replicate.Anywhere:
		return "internet", ""
	case nat.Obstacle() != "":
		return "internet", "Only " + whoGetsThrough(nat) + " can use this invite from elsewhere, with " + replicate.InternetSwitch +
			", because this network " + nat.Obstacle() + ". To let in anyone, " + replicate.Mend + "."
	}
	return "internet", "Friends elsewhere need " + replicate.InternetSwitch + " to use this invite."
}

// whoGetsThrough names those who can connect to a node to which no hole can be punched over IPv4.
func whoGetsThrough(nat replicate.NAT) string {
	switch {
	case nat.IPv4 == replicate.NoIPv4:
		return "friends who have IPv6"
	case nat.IPv6:
		return "friends who have IPv6, UPnP or a public address"
	}
	return "friends who have UPnP or a public address"
}
