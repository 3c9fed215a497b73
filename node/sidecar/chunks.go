package sidecar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/collision"
	"github.com/worldnode/worldnode/state/value"
)

const (
	maxManifestBody = 4 << 20
	maxIndexBody    = 64 << 20
)

type chunkRow struct {
	Coord []int32 `json:"coord"`
	CID   string  `json:"cid"`
	Size  int64   `json:"size"`
}

// chunkRows stops at the limit, where a plain slice would first make room for every item.
type chunkRows []chunkRow

func (rows *chunkRows) UnmarshalJSON(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	if open, _ := d.Token(); open != json.Delim('[') {
		return errors.New("chunks is missing, or is not an array")
	}
	for *rows = (chunkRows{}); d.More(); {
		if len(*rows) == node.MaxChunks {
			return node.ErrTooLarge.Errorf("the map has more than %d chunks, which is the limit; use a larger chunk size", node.MaxChunks)
		}
		var row chunkRow
		if err := d.Decode(&row); err != nil {
			return err
		}
		*rows = append(*rows, row)
	}
	return nil
}

func chunkRowOf(c node.Chunk) chunkRow { return chunkRow{c.Coord[:], c.Link.String(), c.Size} }

func getManifest(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	m, err := room.Manifest(r.Context(), r.PathValue("map"))
	if err != nil {
		return err
	}
	if done, err := unchanged(w, r, versionOf(manifestTag(m))); done || err != nil {
		return err
	}
	return writeJSON(w, m)
}

func manifestTag(m chunk.Manifest) string {
	v, _ := m.Value() // it has been checked
	return blob.Hash(v).String()
}

func parseManifest(text []byte) (chunk.Manifest, error) {
	v, err := value.FromJSON(text)
	if err != nil {
		return chunk.Manifest{}, node.ErrInvalid.Errorf("the manifest: %w", err)
	}
	return chunk.ParseManifest(v)
}

func putManifest(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	body, err := readBody(r, maxManifestBody)
	if err != nil {
		return err
	}
	m, err := parseManifest(body)
	if err != nil {
		return err
	}
	var when node.Condition[chunk.Manifest]
	if isConditional(r) {
		when = func(current chunk.Manifest, exists bool) bool {
			return version{exists, []string{manifestTag(current)}}.allows(r)
		}
	}
	if err := room.by.SetManifestIf(r.Context(), r.PathValue("map"), m, when); err != nil {
		return err
	}
	setETag(w, manifestTag(m))
	return writeJSON(w, m)
}

func getIndex(w http.ResponseWriter, r *http.Request, room roomAccess) (err error) {
	const far = chunk.MaxCoord
	box := [2]chunk.Coord{{-far, -far, -far}, {far, far, far}}
	for i, name := range [...]string{"min", "max"} {
		if r.URL.Query().Has(name) {
			if box[i], err = chunk.ParseCoord(r.URL.Query().Get(name)); err != nil {
				return err
			}
		}
	}
	chunks, err := room.Chunks(r.Context(), r.PathValue("map"), box[0], box[1])
	if err != nil {
		return err
	}
	if done, err := unchanged(w, r, versionOf()); done || err != nil {
		return err
	}
	return writeJSON(w, fields{"chunks": rowsOf(chunks, chunkRowOf)})
}

func putIndex(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	if !versionOf().allows(r) { // every map has a list of chunks, and no list has an ETag
		return errPrecondition
	}
	body, err := readBody(r, maxIndexBody)
	if err != nil {
		return err
	}
	var index struct {
		Manifest json.RawMessage `json:"manifest"`
		Chunks   chunkRows       `json:"chunks"`
	}
	if err = json.Unmarshal(textfile.Decode(body), &index); err == nil && (index.Manifest == nil || index.Chunks == nil) {
		err = errors.New("a field is missing")
	}
	if errors.Is(err, node.ErrTooLarge) {
		return err
	}
	if err != nil {
		return node.ErrInvalid.Errorf(`the body must be {"manifest": {…}, "chunks": [{"coord": [x,y,z], "cid": …}, …]}: %w`, err)
	}
	manifest, err := parseManifest(index.Manifest)
	if err != nil {
		return err
	}
	chunks := make([]node.Chunk, len(index.Chunks))
	for i, row := range index.Chunks {
		id, err := blob.Parse(row.CID)
		if err == nil && len(row.Coord) != len(chunk.Coord{}) {
			err = errors.New("its coord must be [x, y, z]")
		}
		if err != nil {
			return node.ErrInvalid.Errorf("chunks[%d]: %w", i, err)
		}
		chunks[i] = node.Chunk{Coord: chunk.Coord(row.Coord), Link: id.Link()}
	}
	if err := room.ReplaceChunks(r.Context(), r.PathValue("map"), manifest, chunks); err != nil {
		return err
	}
	return writeJSON(w, fields{"chunks": len(chunks)})
}

// findChunk returns the chunk that a GET names, and the form in which it is wanted.
func findChunk(w http.ResponseWriter, r *http.Request, room roomAccess) (f form, link value.Link, err error) {
	if f, err = formFor(w, r); err != nil {
		return f, link, err
	}
	at, err := chunk.ParseCoord(r.PathValue("coord"))
	if err == nil {
		link, err = room.ChunkAt(r.Context(), r.PathValue("map"), at)
	}
	return f, link, err
}

func getChunk(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	form, link, err := findChunk(w, r, room)
	if err != nil {
		return err
	}
	if done, err := unchanged(w, r, versionOf(form.tag(link.String()))); done || err != nil {
		return err
	}
	data, err := room.ReadChunk(r.Context(), r.PathValue("map"), link)
	if err != nil {
		return err
	}
	if form == binaryForm {
		return writeBody(w, binaryType, data)
	}
	c, err := chunk.Decode(data)
	if err != nil {
		return err
	}
	return writeJSON(w, c)
}

func getCollision(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	form, link, err := findChunk(w, r, room)
	if err != nil {
		return err
	}
	if done, err := unchanged(w, r, versionOf(form.tag(fmt.Sprintf("%s.%d", link, collision.Version)))); done || err != nil {
		return err
	}
	flat, err := room.Collision(r.Context(), r.PathValue("map"), link)
	switch {
	case err != nil:
		return err
	case form == jsonForm:
		return writeJSON(w, flat)
	}
	return writeBody(w, binaryType, flat.Encode())
}

// chunkCondition returns what a request asks of the chunk that it would replace, or nil. The ETag of either form names a chunk.
func chunkCondition(r *http.Request) node.Condition[value.Link] {
	if !isConditional(r) {
		return nil
	}
	return func(current value.Link, exists bool) bool {
		return version{exists, []string{binaryForm.tag(current.String()), jsonForm.tag(current.String())}}.allows(r)
	}
}

func putChunk(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	mapID := r.PathValue("map")
	at, err := chunk.ParseCoord(r.PathValue("coord"))
	if err != nil {
		return err
	}
	data, err := readBody(r, chunk.MaxBytes)
	if err != nil {
		return err
	}
	// By content, because clients label a body as they please.
	if text := bytes.TrimSpace(textfile.Decode(data)); bytes.HasPrefix(text, []byte("{")) {
		c := chunk.Chunk{Size: chunk.DefaultSize}
		if m, err := room.Manifest(r.Context(), mapID); err == nil { // any failure comes again below
			c.Size = m.ChunkSize
		}
		if err = c.UnmarshalJSON(text); err == nil {
			data, err = c.Encode()
		}
		if err != nil {
			return err
		}
	}
	put, err := room.by.PutChunkIf(r.Context(), mapID, at, data, chunkCondition(r))
	if err != nil {
		return err
	}
	setETag(w, put.Link.String())
	return writeJSON(w, chunkRowOf(put))
}

func deleteChunk(w http.ResponseWriter, r *http.Request, room roomAccess) error {
	at, err := chunk.ParseCoord(r.PathValue("coord"))
	if err == nil {
		err = room.by.EraseChunkIf(r.Context(), r.PathValue("map"), at, chunkCondition(r))
	}
	if err != nil {
		return err
	}
	return writeJSON(w, fields{})
}
