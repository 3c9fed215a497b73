package fanout

import (
	"slices"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
)

// A commit's author sends it to at most Degree members. In a larger room it lists everyone in the packet, and that list is a
// tree, laid out as a heap is: each member passes the packet on to its own children. With a host that forwards, the host comes
// first, and all the others are its children. Whoever a broken branch leaves out finds that its digest differs, and pulls.
//
//	author ─┬─▶ 0 ─▶ 8 … 15
//	        ├─▶ 1 ─▶ 16 … 23
//	        └─▶ … 7
//
// The author signs the packet, because the numbers in it decide when a message counts as following its commits.

const (
	// Degree is the most copies of a commit that any member but a host uploads.
	Degree = 8

	relayedDomain = "worldnode relayed commits"
)

// Relayed is some commits, with the tree down which they go.
type Relayed struct {
	_       struct{} `cbor:",toarray"`
	Room    roles.ID
	Author  roles.Member
	Tree    []byte // Shorts
	ViaHost bool
	Commits Commits
}

// CommitPosts packs this member's commits.
func (r *Router) CommitPosts(self *roles.Identity, room roles.ID, all Commits) (posts []Post) {
	if len(all.Raw) == 0 {
		return nil
	}
	tree, viaHost := r.tree()
	for raw, first := all.Raw, all.First; len(raw) > 0; {
		n := 0
		for size := 0; n < len(raw) && size < reconcile.ReplySize; n++ {
			size += len(raw[n])
		}
		commits := Commits{Raw: raw[:n], Run: all.Run, First: first}
		if tree == nil {
			posts = append(posts, Post{Packet: commitsPacket(commits)})
		} else {
			relayed := Relayed{Room: room, Author: r.self, Tree: join(tree), ViaHost: viaHost, Commits: commits}
			posts = append(posts, Post{To: relayed.children(-1), Packet: append([]byte{kindRelayed}, self.Seal(relayedDomain, relayed)...)})
		}
		raw, first = raw[n:], first+uint64(n)
	}
	return posts
}

// tree returns nil if this node can send to everyone itself. The list starts after its own id, so that each author has other members pass its commits on.
func (r *Router) tree() (tree []Short, viaHost bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.outlets) <= Degree {
		return nil, false
	}
	all, host := r.sortedLocked(), r.hostLocked(len(r.outlets))
	if host != nil {
		tree = append(tree, host.short)
	}
	start, _ := slices.BinarySearchFunc(all, r.self, func(o *Outlet, m roles.Member) int { return o.peer.Compare(m) })
	for _, o := range slices.Concat(all[start:], all[:start]) {
		if o != host {
			tree = append(tree, o.short)
		}
	}
	return tree, host != nil
}

// children returns those of a place in the tree, where the author is -1.
func (t *Relayed) children(of int) (children []Short) {
	size := len(t.Tree) / len(Short{})
	first, end := Degree*(of+1), Degree*(of+2)
	switch {
	case t.ViaHost && of < 0:
		first, end = 0, 1
	case t.ViaHost && of == 0:
		first, end = 1, size
	case t.ViaHost:
		return nil
	}
	for i := first; i < min(end, size); i++ {
		children = append(children, Short(t.Tree[i*len(Short{}):]))
	}
	return children
}

// OpenRelayed checks a Packet.Relayed that a member has sent, and returns it with the post that passes it on, if this node is to.
func (r *Router) OpenRelayed(room roles.ID, from roles.Member, packet []byte) (t Relayed, next *Post, err error) {
	if err := roles.UnsealTrusted(packet[1:], &t); err != nil {
		return t, nil, err
	}
	own, parent := indexIn(t.Tree, ShortOf(r.self)), -1
	if from != t.Author {
		parent = indexIn(t.Tree, ShortOf(from))
	}
	if t.Room != room || t.Author == r.self || from != t.Author && parent < 0 || !slices.Contains(t.children(parent), ShortOf(r.self)) ||
		!roles.VerifySeals(relayedDomain, roles.Sealed{Signer: t.Author, Raw: packet[1:]})[0] {
		return t, nil, errMalformed
	}
	if children := t.children(own); children != nil && (!t.ViaHost || r.Preferences().Forwards) {
		next = &Post{To: children, Packet: packet}
	}
	return t, next, nil
}
