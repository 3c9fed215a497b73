package node

// Check returns nil if the store is sound and takes writes, and otherwise why
// not: ErrDiskFull, or ErrNotReady while damage is being repaired. It is cheap.
func (n *Node) Check() error { return n.store.Writable() }
