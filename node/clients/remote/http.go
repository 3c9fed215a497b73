package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/worldnode/worldnode/node/internal/wire"
)

const (
	maxErrorBody = 64 << 10
	// maxIdle is how many HTTP connections are kept for the next requests.
	maxIdle = 16
)

// Blob is bytes that a room holds by their CID.
type Blob struct {
	CID  string `json:"cid"`
	Size int64  `json:"size"`
}

// MapPath returns the path below a room of something in a map, such as "chunks/0,0,0".
func MapPath(mapID, rest string) string {
	return "maps/" + strings.ReplaceAll(url.PathEscape(mapID), ".", "%2E") + "/" + rest
}

// HTTP makes a request of the node's HTTP API, for a path below a room. It
// returns the body of the answer, which the caller closes, and its length. A refusal is an *Error.
func (c *Client) HTTP(ctx context.Context, method, room, path string, body io.Reader) (io.ReadCloser, int64, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http"+strings.TrimPrefix(c.api, "ws")+"/rooms/"+url.PathEscape(room)+"/"+path, body)
	if err != nil {
		return nil, 0, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.transport.RoundTrip(req) // which follows no redirect, so the token goes to the node alone
	if err != nil {
		return nil, 0, fmt.Errorf("reach the node: %w", err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, resp.ContentLength, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // what is cut short does not parse
	if it, err := wire.JSON.Parse(text); err == nil {
		return nil, 0, decodeError(it)
	}
	return nil, 0, fmt.Errorf("the node answered %s", resp.Status)
}

// HTTPCall is HTTP for an answer in JSON, which it stores in result unless that is nil.
func (c *Client) HTTPCall(ctx context.Context, method, room, path string, body io.Reader, result any) error {
	answer, _, err := c.HTTP(ctx, method, room, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer) // to the end, so that the connection is used again
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(text, result)
}

// PutBlob stores all that content holds in a room.
func (c *Client) PutBlob(ctx context.Context, room string, content io.Reader) (b Blob, err error) {
	err = c.HTTPCall(ctx, http.MethodPost, room, "blobs", content, &b)
	return b, err
}

// OpenBlob returns a blob's bytes and their count, once the node has fetched and verified them.
func (c *Client) OpenBlob(ctx context.Context, room, cid string) (io.ReadCloser, int64, error) {
	return c.HTTP(ctx, http.MethodGet, room, "blobs/"+url.PathEscape(cid), nil)
}
