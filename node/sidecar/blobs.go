package sidecar

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/blob"
)

func postBlob(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	if r.ContentLength > node.MaxBlobSize {
		return node.ErrTooLarge.Errorf("the blob has %d bytes and the limit is %d MiB; split it", r.ContentLength, node.MaxBlobSize>>20)
	}
	if !(version{}).allows(r) { // the collection itself has no representation
		return errPrecondition
	}
	b, err := room.by.PutBlob(r.Body)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errBodyCut
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errBodyStalled
	}
	if err != nil {
		return err
	}
	return writeJSON(w, fields{"cid": b.Link.String(), "size": b.Size})
}

func getBlob(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	id, err := blob.Parse(r.PathValue("cid"))
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	setETag(w, id.String())
	// A tag can be judged without the blob. Whether * matches depends on finding it, and is left to ServeContent.
	if r.Header.Get("If-None-Match") != "*" {
		if done, err := unchanged(w, r, versionOf(id.String())); done || err != nil {
			return err
		}
	}
	content, _, err := room.OpenBlob(r.Context(), id.Link())
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", binaryType)
	http.ServeContent(w, r, "", time.Time{}, content)
	return nil
}

func blobStatus(_ context.Context, s *session, p struct {
	Room string `json:"room,omitzero"`
	CID  string `json:"cid"`
}) (any, error) {
	id, err := blob.Parse(p.CID)
	if err != nil {
		return nil, err
	}
	r, err := s.room(p.Room)
	if err != nil {
		return nil, err
	}
	status, err := r.BlobStatus(id.Link())
	return fields{"held": status.Held, "received": status.Received, "size": status.Size}, err
}

func blobCollect(_ context.Context, s *session, p struct {
	Room   string   `json:"room,omitzero"`
	GraceS *float64 `json:"grace_s,omitzero"`
}) (any, error) {
	grace := node.BlobGrace
	if p.GraceS != nil {
		if grace = duration(*p.GraceS); grace < 0 {
			return nil, node.ErrInvalid.Errorf("grace_s is %v; give 0 or more seconds", *p.GraceS)
		}
	}
	r, err := s.room(p.Room)
	if err != nil {
		return nil, err
	}
	blobs, size, err := r.CollectBlobs(grace)
	return fields{"removed": blobs, "size": size}, err
}
