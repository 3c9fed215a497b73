package replicate

import (
	"crypto/sha256"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	owner = roles.NewIdentity(sha256.Sum256([]byte("owner")))
	first = must(owner.SignEntry(roles.ID{}, nil, 0, roles.Change{Kind: roles.Create, Text: "Room", Table: routes.Default().Encode()}, nil))
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)
