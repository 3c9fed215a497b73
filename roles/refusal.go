package roles

import (
	"errors"
	"fmt"
)

// Reason is why something was refused, in a form that programs branch on.
// It is also an error, so errors.Is(err, Forbidden) works.
type Reason string

// The reasons, spelled as the sidecar protocol spells them.
const (
	Unauthorized  Reason = "unauthorized"
	Protocol      Reason = "protocol"
	Invalid       Reason = "invalid"
	Forbidden     Reason = "forbidden"
	TooLarge      Reason = "too_large"
	NotFound      Reason = "not_found"
	NotReady      Reason = "not_ready"
	NoRoom        Reason = "no_room"
	Unreachable   Reason = "unreachable"
	InviteExpired Reason = "invite_expired"
	InviteSpent   Reason = "invite_spent"
	InviteRevoked Reason = "invite_revoked"
	Banned        Reason = "banned"
	Taken         Reason = "taken"
	Conflict      Reason = "conflict"
	OutOfRange    Reason = "out_of_range"
	DiskFull      Reason = "disk_full"
	RateLimited   Reason = "rate_limited"
	TooMany       Reason = "too_many"
)

func (r Reason) Error() string { return string(r) }

// Errorf returns an error that reads as the formatted sentence and matches r.
func (r Reason) Errorf(format string, args ...any) error {
	return &refusal{reason: r, cause: fmt.Errorf(format, args...)}
}

// ReasonOf returns the outermost reason in err's chain, or "" if it has none.
func ReasonOf(err error) Reason {
	var r Reason
	errors.As(err, &r)
	return r
}

type refusal struct {
	reason Reason
	cause  error
}

func (r *refusal) Error() string   { return r.cause.Error() }
func (r *refusal) Unwrap() []error { return []error{r.reason, r.cause} }
