package sidecar

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

const (
	binaryType = "application/octet-stream"
	jsonType   = "application/json"
)

const exposedHeaders = "ETag, Content-Range, Retry-After, Allow"

// roomAccess is a room to read, and who writes to it.
type roomAccess struct {
	*node.Room
	by author
}

// author is a node.Room, which writes as its node, or a node.Guest.
type author interface {
	PutBlob(io.Reader) (node.Blob, error)
	SetManifestIf(ctx context.Context, mapID string, m chunk.Manifest, when node.Condition[chunk.Manifest]) error
	PutChunkIf(ctx context.Context, mapID string, at chunk.Coord, data []byte, when node.Condition[value.Link]) (node.Chunk, error)
	EraseChunkIf(ctx context.Context, mapID string, at chunk.Coord, when node.Condition[value.Link]) error
}

// resource answers a request about a room. If it returns an error, it has written nothing.
type resource func(http.ResponseWriter, *http.Request, roomAccess) error

// resources is the HTTP API, by path below a room and by method.
var resources = map[string]map[string]resource{
	"blobs":                        {http.MethodPost: postBlob},
	"blobs/{cid}":                  {http.MethodGet: getBlob},
	"maps/{map}/manifest":          {http.MethodGet: getManifest, http.MethodPut: putManifest},
	"maps/{map}/chunks":            {http.MethodGet: getIndex, http.MethodPut: putIndex},
	"maps/{map}/chunks/{coord}":    {http.MethodGet: getChunk, http.MethodPut: putChunk, http.MethodDelete: deleteChunk},
	"maps/{map}/collision/{coord}": {http.MethodGet: getCollision},
}

var statusOf = map[node.Reason]int{
	node.ErrInvalid: http.StatusBadRequest, node.ErrProtocol: http.StatusBadRequest,
	node.ErrForbidden: http.StatusForbidden, node.ErrBanned: http.StatusForbidden, node.ErrUnauthorized: http.StatusForbidden,
	node.ErrNotFound: http.StatusNotFound, node.ErrTooLarge: http.StatusRequestEntityTooLarge, node.ErrDiskFull: http.StatusInsufficientStorage,
	node.ErrNotReady: http.StatusServiceUnavailable, node.ErrUnreachable: http.StatusServiceUnavailable, node.ErrNoRoom: http.StatusServiceUnavailable,
	node.ErrConflict: http.StatusPreconditionFailed, node.ErrRateLimited: http.StatusTooManyRequests, node.ErrTooMany: http.StatusTooManyRequests,
}

// roomFinder returns the room that a request names, or why its client may not have it. route is the request's key in resources.
type roomFinder func(r *http.Request, route string) (roomAccess, error)

// errNoSuchRoom marks a no_room that is for good.
type errNoSuchRoom struct{ error }

// findRoute returns the key in resources that a request's path fits, and sets its path values.
// http.ServeMux would not do: it rewrites the paths of the maps called "/" and "..".
func findRoute(r *http.Request) (route string, found bool) {
	given := strings.Split(r.URL.EscapedPath(), "/")
	for route := range resources {
		pattern := strings.Split(APIPath+"/rooms/{room}/"+route, "/")
		if slices.EqualFunc(pattern, given, func(p, g string) bool { return p == g || strings.HasPrefix(p, "{") && g != "" }) {
			for i, p := range pattern {
				text, _ := url.PathUnescape(given[i]) // the server has parsed it
				r.SetPathValue(strings.Trim(p, "{}"), text)
			}
			return route, true
		}
	}
	return "", false
}

// methodOf returns a request's method, with HEAD as GET.
func methodOf(r *http.Request) string {
	return strings.Replace(r.Method, http.MethodHead, http.MethodGet, 1)
}

// serveResource answers a request that has shown a token or a credential.
func (p *port) serveResource(w http.ResponseWriter, r *http.Request, findRoom roomFinder) {
	route, found := findRoute(r)
	if !found {
		writeHTTPError(w, http.StatusNotFound, node.ErrNotFound.Errorf(
			"there is nothing at %.200q; the API is a WebSocket at %s, with blobs and maps under %s/rooms/ROOM/", r.URL.Path, APIPath, APIPath))
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Access-Control-Expose-Headers", exposedHeaders)
	w.Header().Set("Cache-Control", "no-cache")
	serve := resources[route][methodOf(r)]
	if serve == nil {
		allowed := allowedMethods(resources[route])
		w.Header().Set("Allow", allowed)
		writeHTTPError(w, http.StatusMethodNotAllowed, node.ErrInvalid.Errorf("%.200q takes %s, not %.20s", r.URL.Path, allowed, r.Method))
		return
	}
	room, err := findRoom(r, route)
	if err == nil {
		err = p.limiter.serve(w, r, func(w http.ResponseWriter, r *http.Request) error { return serve(w, r, room) })
	}
	if err != nil {
		p.refuse(w, r, err)
	}
}

// refuse answers a request to which nothing has been written yet.
func (p *port) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if !errors.Is(err, errBodyStalled) {
		discardBody(w, r)
	}
	status := cmp.Or(statusOf[node.ReasonOf(err)], http.StatusInternalServerError)
	w.Header().Del("ETag")
	w.Header().Set("Cache-Control", "no-cache")
	switch _, noSuchRoom := errors.AsType[errNoSuchRoom](err); {
	case noSuchRoom:
		status = http.StatusNotFound
	case errors.Is(err, errNotAcceptable):
		status = http.StatusNotAcceptable
	case status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case status == http.StatusInternalServerError && r.Context().Err() == nil:
		p.log.Warn("a client's request failed", "error", err)
	}
	writeHTTPError(w, status, p.redactor.redact(err))
}

// allowedMethods returns the value of Allow. HEAD is served wherever GET is.
func allowedMethods(methods map[string]resource) string {
	allowed := slices.Collect(maps.Keys(methods))
	if methods[http.MethodGet] != nil {
		allowed = append(allowed, http.MethodHead)
	}
	slices.Sort(allowed)
	return strings.Join(allowed, ", ")
}

// discardBody lets a client finish sending, for a moment. Many would otherwise report a broken connection, and not the refusal.
func discardBody(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 && r.Header.Get("Expect") == "" && http.NewResponseController(w).SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // the refusal is sent either way
	}
}

var errBodyCut = node.ErrInvalid.Errorf("the request's body was cut short, and nothing was written; send it again")

var errBodyStalled = node.ErrInvalid.Errorf("the request's body stopped arriving, and nothing was written; send it again")

func readBody(r *http.Request, limit int64) (body []byte, err error) {
	if r.ContentLength <= limit {
		if body, err = io.ReadAll(io.LimitReader(r.Body, limit+1)); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, errBodyStalled
		} else if err != nil {
			return nil, errBodyCut
		}
	}
	if max(r.ContentLength, int64(len(body))) > limit {
		return nil, node.ErrTooLarge.Errorf("the request's body has more than %d MiB, which is the limit", limit>>20)
	}
	return body, nil
}

func writeJSON(w http.ResponseWriter, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return writeBody(w, jsonType, append(body, '\n'))
}

func writeBody(w http.ResponseWriter, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // the client may have gone
	return nil
}
