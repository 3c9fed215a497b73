package routes

import "strings"

// trie is a radix tree over every prefix, key, map scope and author prefix of a
// table, so that one walk along a key answers all four questions. A node stands
// for the labels from the root down to it, joined; the root's label is empty.
type trie struct {
	label    string
	initials string // initials[i] is children[i].label[0]
	children []*trie

	// The first row that names this node's text in each of these columns.
	prefix, key, scope, author *Row
}

// match is what lies along one key. Of several prefixes it holds the longest.
type match struct {
	prefix, key, scope, author *Row
	authorLen                  int // of the author prefix
}

// insert returns the node for s, making it if need be.
func (n *trie) insert(s string) *trie {
	for s != "" {
		i := strings.IndexByte(n.initials, s[0])
		if i < 0 {
			leaf := &trie{label: s}
			n.initials += s[:1]
			n.children = append(n.children, leaf)
			return leaf
		}
		child := n.children[i]
		shared := 1
		for shared < min(len(s), len(child.label)) && s[shared] == child.label[shared] {
			shared++
		}
		if shared < len(child.label) {
			child.label = child.label[shared:]
			child = &trie{label: s[:shared], initials: child.label[:1], children: []*trie{child}}
			n.children[i] = child
		}
		n, s = child, s[shared:]
	}
	return n
}

func (n *trie) lookup(key string) (m match) {
	for rest := key; rest != ""; {
		i := strings.IndexByte(n.initials, rest[0])
		if i < 0 {
			return m
		}
		n = n.children[i]
		if !strings.HasPrefix(rest, n.label) {
			return m
		}
		rest = rest[len(n.label):]
		if n.prefix != nil {
			m.prefix = n.prefix
		}
		if n.scope != nil {
			m.scope = n.scope
		}
		if n.author != nil {
			m.author, m.authorLen = n.author, len(key)-len(rest)
		}
	}
	m.key = n.key
	return m
}
