package sidecar

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node"
)

// Verification is the answer to node.verify.
type Verification struct {
	Sound    bool           `json:"sound"`
	Rooms    []VerifiedRoom `json:"rooms"`
	Problems []string       `json:"problems"`
	Mended   []string       `json:"mended"`
	Repairs  []Repair       `json:"repairs"`
}

// VerifiedRoom is a room whose records are sound.
type VerifiedRoom struct {
	ID      string `json:"room"`
	Name    string `json:"name"`
	Commits int    `json:"commits"`
	Keys    int    `json:"keys"`
	Blobs   int    `json:"blobs"`
}

// Repair is a store that has been rebuilt.
type Repair struct {
	Time      string   `json:"time"`
	Problems  []string `json:"problems"`
	Kept      string   `json:"kept"`
	Commits   int      `json:"commits"`
	Rewritten int      `json:"rewritten"`
	Missing   int      `json:"missing"`
	LostRooms int      `json:"lost_rooms"`
}

// VerificationOf returns v as the protocol has it.
func VerificationOf(v node.Verification) Verification {
	return Verification{
		Sound: len(v.Problems) == 0, Problems: append([]string{}, v.Problems...), Mended: append([]string{}, v.Mended...),
		Rooms: rowsOf(v.Rooms, func(r node.VerifiedRoom) VerifiedRoom { return VerifiedRoom(r) }),
		Repairs: rowsOf(v.Repairs, func(r node.Repair) Repair {
			return Repair{r.Time.UTC().Format(time.RFC3339), r.Problems, r.Kept, r.Commits, r.Rewritten, r.Missing, r.LostRooms}
		}),
	}
}

func nodeVerify(_ context.Context, s *session, p struct {
	Repair bool `json:"repair,omitzero"`
}) (any, error) {
	return deferred(func(ctx context.Context) (any, error) {
		v, err := s.node.Verify(ctx, node.VerifyOptions{Repair: p.Repair})
		return VerificationOf(v), err
	}), nil
}
