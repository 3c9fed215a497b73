package node

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"strings"
	"time"

	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// Values of Options.Upload.
const (
	NoLimit       = -1
	MinUpload     = 4000
	defaultUpload = 100_000
)

// Options says how to open a Node. Only Dir is required.
type Options struct {
	// Dir is the data folder. It is created if need be.
	Dir string
	// Name is the display name that other members see. "" keeps the last one.
	Name string

	// Listen holds multiaddrs. None means TCP and QUIC, on the port of the last run.
	Listen []string
	// Loopback listens on and dials loopback addresses only.
	Loopback bool
	// Offline opens no socket. Writes are shared at the next start without it.
	Offline bool
	Reach   ReachOptions

	// Upload is the budget for realtime keys beyond the local network, in bytes a second, with all headers. Heartbeats, elections
	// and messages come out of it first. 0 means 100,000, which fits a line of 1 Mbit/s, or NoLimit if Dedicated is set.
	Upload int64

	// Dedicated marks an always-on host. It stands for authority in every map
	// that anyone is in, and fetches every blob that a durable value links to.
	Dedicated bool
	// Unwilling is SetWilling(false) from the start.
	Unwilling bool

	// RefereeDir, if set, has a share of the collision answers checked against
	// the source geometry, and gets a JSON file for each mismatch. RefereeRate is
	// that share; 0 means 0.01.
	RefereeDir  string
	RefereeRate float64

	// HistorySize caps the bytes of overwritten commits that each room keeps for undo. 0 means 32 MiB.
	HistorySize int64
	// RoomLimit caps each room's DiskUse. At the cap, writes and blobs that add to
	// it get ErrDiskFull, and other members' are not taken. 0 means no cap.
	RoomLimit int64

	// Starter, if set, is the path for SetStarter. Open fails if that does.
	Starter string

	// Logger takes warnings and debug records. Nil discards them.
	Logger *slog.Logger
	// Clock dates writes and invites. Nil means time.Now.
	Clock func() time.Time
}

// Check returns what Open would refuse in the options other than Dir and Starter, and touches no
// folder. It tries the addresses of Listen for a moment, under a throwaway identity.
func (o Options) Check() error {
	if err := o.checkValues(); err != nil || o.Offline {
		return err
	}
	if _, err := roles.ParsePasses(o.Reach.Relays); err != nil {
		return err
	}
	if err := o.Reach.config(o.Listen, o.Loopback, nil).Check(); err != nil || len(o.Listen) == 0 {
		return err
	}
	var seed [32]byte
	rand.Read(seed[:])
	cfg := ReachOptions{}.config(o.Listen, o.Loopback, nil)
	cfg.Identity = roles.NewIdentity(seed)
	trial, err := replicate.Listen(cfg)
	if err != nil {
		return err
	}
	return trial.Close()
}

func (o Options) checkValues() error {
	switch {
	case o.HistorySize < 0:
		return ErrInvalid.Errorf("the history's size cannot be negative")
	case o.Upload != 0 && o.Upload != NoLimit && o.Upload < MinUpload:
		return ErrInvalid.Errorf("the upload budget is %d bytes a second; give at least %d, or NoLimit", o.Upload, MinUpload)
	case o.RoomLimit < 0:
		return ErrInvalid.Errorf("the limit on a room's size cannot be negative")
	}
	return roles.CheckName(strings.TrimSpace(o.Name))
}

// upload returns 0 for no limit.
func (o Options) upload() int64 {
	if o.Upload == 0 && !o.Dedicated {
		return defaultUpload
	}
	return max(o.Upload, 0)
}

func orDiscard(log *slog.Logger) *slog.Logger { return cmp.Or(log, slog.New(slog.DiscardHandler)) }
