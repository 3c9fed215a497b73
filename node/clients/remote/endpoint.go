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
