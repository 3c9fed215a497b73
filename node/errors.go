package node

import (
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/internal/folder"
	"github.com/worldnode/worldnode/roles"
)

// Reason is why a call was refused. Its text is the sidecar protocol's name for it.
type Reason = roles.Reason

// The reasons. Test for one with errors.Is.
const (
	ErrUnauthorized  = roles.Unauthorized
	ErrProtocol      = roles.Protocol
	ErrInvalid       = roles.Invalid
	ErrForbidden     = roles.Forbidden
	ErrTooLarge      = roles.TooLarge
	ErrNotFound      = roles.NotFound
	ErrNotReady      = roles.NotReady
	ErrNoRoom        = roles.NoRoom
	ErrUnreachable   = roles.Unreachable
	ErrInviteExpired = roles.InviteExpired
	ErrInviteSpent   = roles.InviteSpent
	ErrInviteRevoked = roles.InviteRevoked
	ErrBanned        = roles.Banned
	ErrTaken         = roles.Taken
	ErrConflict      = roles.Conflict
	ErrOutOfRange    = roles.OutOfRange
	ErrDiskFull      = roles.DiskFull
	ErrRateLimited   = roles.RateLimited
	ErrTooMany       = roles.TooMany
)

// ReasonOf returns the reason that err matches, or "" if it is not a refusal.
func ReasonOf(err error) Reason { return roles.ReasonOf(err) }

var (
	// ErrFolderInUse is returned by Open when another node has the data folder.
	ErrFolderInUse = folder.ErrInUse
	// ErrClosed is returned once the node or the view has been closed.
	ErrClosed = ErrNotReady.Errorf("the node or the view has been closed")

	errNoRoom = ErrNoRoom.Errorf("the view is in no room; enter, create or join one first")
	errLeft   = presence.ErrLeft
)
