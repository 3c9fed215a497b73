package sidecar

import (
	"context"
	"strconv"
	"time"

	"github.com/worldnode/worldnode/node"
)

// listing is a long result that is handed out a page at a time. It was worked
// out once, so its pages fit together. A connection holds only its latest.
type listing struct {
	field    string
	row      func(i int) any
	from, to int
	pages    uint64 // handed out on this connection so far, which names the next
}

// startListing returns result with the first page of items in field.
func startListing[T any](c *conn, result fields, field string, items []T, row func(T) any) (any, error) {
	c.listing = listing{field, func(i int) any { return row(items[i]) }, 0, len(items), c.listing.pages}
	return c.listingPage(result)
}

func (c *conn) nextPage(_ context.Context, p struct {
	Next string `json:"next"`
}) (any, error) {
	if c.listing.row == nil || p.Next != strconv.FormatUint(c.listing.pages, 10) {
		return nil, node.ErrNotFound.Errorf("there is no page %.40q: only the latest listing goes on, and each page comes once; ask for the list again", p.Next)
	}
	return c.listingPage(fields{})
}

func (c *conn) listingPage(result fields) (any, error) {
	l := &c.listing
	rows := []any{}
	for size := 0; l.from < l.to; l.from++ {
		row := l.row(l.from)
		raw, err := c.enc.Marshal(row)
		if err != nil {
			return nil, err
		}
		if size += len(raw) + 1; size >= pageBudget && len(rows) > 0 {
			break
		}
		rows = append(rows, row)
	}
	result[l.field] = rows
	if l.pages++; l.from < l.to {
		result["next"] = strconv.FormatUint(l.pages, 10)
	} else {
		l.row = nil
	}
	return result, nil
}

// timeText is RFC 3339 in UTC, or "" for the zero time. A signer can claim any
// time, so the year is held within what that can spell.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	const last = 253402300799999 // the end of the year 9999
	return time.UnixMilli(min(max(t.UnixMilli(), 0), last)).UTC().Format("2006-01-02T15:04:05.000Z")
}
