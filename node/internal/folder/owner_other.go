//go:build !unix

package folder

// checkOwner has nothing to check where a new file inherits its folder's permissions.
func (*Folder) checkOwner() error { return nil }
