package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// maxUploads is how many requests a command has under way at once. Their disk syncs overlap.
const maxUploads = 16

// roomAPI makes HTTP requests about one room.
type roomAPI struct {
	client      http.Client
	base, token string
}

// roomAPI returns one that the caller closes.
func (conn *connection) roomAPI(room string) *roomAPI {
	return &roomAPI{
		client: http.Client{Transport: &http.Transport{DialContext: conn.options.DialContext, MaxIdleConnsPerHost: maxUploads}},
		base:   conn.info.HTTP + "/v1/rooms/" + room + "/", token: conn.info.Token,
	}
}

func (a *roomAPI) close() { a.client.CloseIdleConnections() }

// mapPath escapes dots too, since a map may be called "..".
func mapPath(id, rest string) string {
	return "maps/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E") + "/" + rest
}

// request returns the body of a successful answer, and its length. A refusal is a *remote.Error.
func (a *roomAPI) request(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, int64, error) {
	req, err := http.NewRequestWithContext(ctx, method, a.base+path, body)
	if err != nil {
		return nil, 0, err
	}
	req.Header.Set("Authorization", "Bearer "+a.token)
	resp, err := a.client.Do(req)
	if err != nil {
		return nil, 0, fmt.Errorf("reach the node: %w", err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, resp.ContentLength, nil
	}
	defer resp.Body.Close()
	var refusal struct {
		Code    int
		Message string
		Data    struct{ Reason string }
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxInput)).Decode(&refusal); err != nil {
		return nil, 0, fmt.Errorf("the node answered %s", resp.Status)
	}
	return nil, 0, &remote.Error{Code: refusal.Code, Message: refusal.Message, Reason: refusal.Data.Reason}
}

// call is request for an answer in JSON.
func (a *roomAPI) call(ctx context.Context, method, path string, body io.Reader, result any) error {
	answer, _, err := a.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer) // to the end, so that the connection is used again
	if err != nil {
		return err
	}
	return json.Unmarshal(text, result)
}
