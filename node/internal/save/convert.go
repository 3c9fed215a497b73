package save

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

// converter rewrites an export as a save.
type converter struct {
	*lines
	ctx    context.Context
	head   Header
	out    *Writer
	sorter sorter
	blobs  map[blob.ID]bool
	tell   func()
}

func newConverter(ctx context.Context, export io.Reader, scratch string) *converter {
	return &converter{lines: newLines(export), ctx: ctx, sorter: sorter{scratch: scratch, limit: runSize}, blobs: map[blob.ID]bool{}, tell: func() {}}
}

// convert returns a save with all that an export holds, whose values may come in any order.
func convert(ctx context.Context, file *os.File, size int64, scratch string, progress Progress) (*Draft, error) {
	draft, err := NewDraft(scratch)
	if err != nil {
		return nil, err
	}
	source := io.NewSectionReader(file, 0, size)
	c := newConverter(ctx, source, scratch)
	c.tell = func() {
		at, _ := source.Seek(0, io.SeekCurrent) // which cannot fail
		progress.Tell("reading", at, size)
	}
	if err := errors.Join(c.run(draft), c.sorter.close()); err != nil {
		return nil, errors.Join(err, draft.Discard())
	}
	return draft, nil
}

func (c *converter) run(to io.Writer) (err error) {
	if c.head, err = c.header(); err != nil {
		return err
	}
	c.head.Lifetimes = true // a line that was added by hand may have one, whatever the first line says
	if c.out, err = NewWriter(to, c.head); err != nil {
		return err
	}
	end, err := c.body()
	if err != nil {
		return err
	}
	var last numbered
	if err := c.sorter.each(func(v numbered) error {
		if Compare(last.Value, v.Value) == 0 {
			return roles.Invalid.Errorf("lines %d and %d both give %.80q a value; delete one", min(last.Line, v.Line), max(last.Line, v.Line), v.Value.Key)
		}
		last = v
		return errors.Join(c.ctx.Err(), c.out.Value(v.Value))
	}); err != nil {
		return err
	}
	_, err = c.out.End(int(end.MissingBlobs))
	return err
}

func (c *converter) nextLine() (line, error) {
	if err := c.ctx.Err(); err != nil {
		return line{}, err
	}
	c.tell()
	return c.next()
}

// body reads every line after the first. Those added after the end line count too.
func (c *converter) body() (end line, err error) {
	for err == nil {
		var l line
		switch l, err = c.nextLine(); {
		case errors.Is(err, io.EOF) && end.Type == "":
			return end, roles.Invalid.Errorf(`it is cut short after line %d: an export ends with {"type":"end"}`, c.number-1)
		case errors.Is(err, io.EOF):
			return end, nil
		case err != nil:
		case l.Type == lineEnd:
			end = l
		case l.Type == lineBlob:
			err = c.blob(l)
		case l.Type == lineValue || l.Type == "":
			var v Value
			if v, err = c.value(l, c.head); err == nil {
				err = c.sorter.add(numbered{Line: c.number, Value: v})
			}
		default:
			err = c.fault("the type is %.40q, and after the first line it must be value, blob or end", l.Type)
		}
	}
	return end, err
}

// blob takes a blob's first line, and reads its others.
func (c *converter) blob(first line) error {
	id, err := blob.Parse(first.CID)
	size, number := int64(len(first.Data)), c.number
	if first.Size != nil {
		size = *first.Size
	}
	switch {
	case err != nil:
		return c.fault("%w", err)
	case c.blobs[id]:
		return c.fault("the blob %s has been given whole already", id)
	case size < int64(len(first.Data)) || size > blob.MaxSize:
		return c.fault("the size %d is below that of the line's data, or above %d MiB", size, blob.MaxSize>>20)
	case first.Offset != nil && *first.Offset != 0:
		return c.fault("the blob %s does not start at offset 0; its lines must stay together and in order", id)
	}
	c.blobs[id] = true
	content := &blobLines{converter: c, cid: first.CID, size: size, data: first.Data, offset: int64(len(first.Data))}
	if err = c.out.Blob(id, size, content); errors.Is(err, blob.ErrMismatch) {
		return roles.Invalid.Errorf("line %d: the data of the blob %s does not match its CID; to change a blob, store it with `worldnode blob put` and link to that", number, id)
	}
	return err
}

// blobLines reads one blob's bytes from its lines.
type blobLines struct {
	*converter
	cid          string
	data         []byte
	size, offset int64 // offset is where the next line must start
}

func (b *blobLines) Read(p []byte) (int, error) {
	for len(b.data) == 0 {
		l, err := b.nextLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if l.CID != b.cid || l.Offset == nil || *l.Offset != b.offset || b.offset+int64(len(l.Data)) > b.size {
			return 0, b.fault("the blob %s should go on here, from offset %d up to its size of %d; the file is cut short, or its lines were moved", b.cid, b.offset, b.size)
		}
		b.data, b.offset = l.Data, b.offset+int64(len(l.Data))
	}
	n := copy(p, b.data)
	b.data = b.data[n:]
	return n, nil
}
