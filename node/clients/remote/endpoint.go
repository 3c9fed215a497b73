package remote

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
)

const maxStatusFile = 4 << 20

// Endpoint is where a node listens, as its ready line gives it. Both change when it restarts.
type Endpoint struct {
	API   string `json:"api"`
	Token string `json:"token"`

	// For a guest, API is the host's address for guests, and there is no Token. Guest is the credential of an earlier
	// visit. Invite admits a new member if there is none, if the host does not know it, or if it is for another room.
	Guest, Invite string `json:"-"`
	// Name is a guest's display name, or "" to keep the one that it has.
	Name string `json:"-"`
}

// ReadStatus returns the endpoint in a node's status file, such as DIR/status.json.
func ReadStatus(path string) (e Endpoint, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		err = json.NewDecoder(io.LimitReader(file, maxStatusFile)).Decode(&e)
	}
	if err != nil {
		return Endpoint{}, fmt.Errorf("find the node: %w", err)
	}
	return e, nil
}
