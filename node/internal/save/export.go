package save

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

// The types of line in an export.
const (
	lineRoom  = "room"
	lineValue = "value"
	lineBlob  = "blob"
	lineEnd   = "end"

	// linePiece is how much of a blob one line holds: 64 KiB as base64.
	linePiece = 48 << 10
)

// line is any line of an export.
type line struct {
	Type string `json:"type"`

	Format int    `json:"format,omitzero"`
	Room   string `json:"room,omitzero"`
	Name   string `json:"name,omitzero"`
	Time   string `json:"time,omitzero"`
	Saver  string `json:"saver,omitzero"`
	Routes string `json:"routes,omitzero"`

	Map     string          `json:"map,omitzero"`
	Key     string          `json:"key,omitzero"`
	Value   json.RawMessage `json:"value,omitzero"`
	Writer  string          `json:"writer,omitzero"`
	Hidden  bool            `json:"hidden,omitzero"`
	Expires string          `json:"expires,omitzero"`

	CID    string `json:"cid,omitzero"`
	Size   *int64 `json:"size,omitzero"`
	Offset *int64 `json:"offset,omitzero"`
	Data   []byte `json:"data,omitzero"`

	MissingBlobs uint32 `json:"missing_blobs,omitzero"`
}

// Export writes the save as JSON Lines.
func (f *File) Export(ctx context.Context, to io.Writer, progress Progress) error {
	buffered := bufio.NewWriterSize(to, 64<<10)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	put := func(l line) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return encoder.Encode(l)
	}
	err := put(f.roomLine())
	if err == nil {
		err = f.exportValues(put, progress)
	}
	if err == nil {
		err = f.exportBlobs(put, progress)
	}
	if err == nil {
		err = put(line{Type: lineEnd, MissingBlobs: uint32(f.Missing)})
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

func (h Header) roomLine() line {
	l := line{Type: lineRoom, Format: h.format(), Name: h.Name, Saver: memberText(h.Saver)}
	if h.Room != (roles.ID{}) {
		l.Room = h.Room.String()
	}
	if year := h.Time.UTC().Year(); year > 1 && year <= 9999 {
		l.Time = h.Time.UTC().Format(time.RFC3339Nano)
	}
	if h.Table != nil {
		l.Routes = h.Table.TOML()
	}
	return l
}

func memberText(m roles.Member) string {
	if m == (roles.Member{}) {
		return ""
	}
	return m.String()
}

func (f *File) exportValues(put func(line) error, progress Progress) error {
	var done int64
	var writer roles.Member
	l := line{Type: lineValue}
	for v, err := range f.All() {
		if err != nil {
			return err
		}
		if v.Writer != writer {
			writer, l.Writer = v.Writer, memberText(v.Writer)
		}
		l.Map, l.Key, l.Value, l.Hidden = v.Map, v.Key, v.Value.AppendJSON(l.Value[:0]), f.Hides(v)
		l.Expires = ""
		if v.Expires != 0 {
			l.Expires = time.UnixMicro(v.Expires).UTC().Format(time.RFC3339Nano)
		}
		if err := put(l); err != nil {
			return err
		}
		done++
		progress.Tell("keys", done, f.Values)
	}
	return nil
}

func (f *File) exportBlobs(put func(line) error, progress Progress) error {
	var done, total int64
	for _, b := range f.blobs {
		total += b.size
	}
	buffer := make([]byte, linePiece)
	one := func(id blob.ID, size int64, content io.Reader) error {
		for offset := int64(0); offset < size || offset == 0; offset += linePiece {
			data := buffer[:min(size-offset, linePiece)]
			if _, err := io.ReadFull(content, data); err != nil {
				return err
			}
			if err := put(line{Type: lineBlob, CID: id.String(), Size: &size, Offset: &offset, Data: data}); err != nil {
				return err
			}
			done += int64(len(data))
			progress.Tell("blobs", done, total)
		}
		return nil
	}
	for _, id := range f.BlobIDs() {
		if err := one(id, f.blobs[id].size, f.Blob(id)); err != nil {
			return err
		}
	}
	return nil
}
