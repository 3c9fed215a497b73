// Package fanout has the rules for what a room gossips, and for how much of that each member gets. It does no I/O.
//
// Everything is published on the gossipsub topic of its scope, which decides who may get it. Each link's [Outlet] then decides how often:
//
//	                         ┌─▶ outlet: in its focus, so every update
//	engine ─▶ Router ─▶ topic┼─▶ outlet: outside its focus, or over the budget, so a few updates a second
//	                         ├─▶ outlet: nothing, since it takes this node's keys from the host
//	                         └─▶ outlet: the host, which is asked to forward ─▶ Bundler ─▶ its own Router
//
// Only updates are ever left out (state.KeyUpdate). Frames reach everyone, so interest and the budget change rates, and never contents.
//
// Commits are signed, so in a large room they go down a tree of members, and their author uploads a few copies (tree.go).
package fanout
