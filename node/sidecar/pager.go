package sidecar

import (
	"context"
	"strconv"

	"github.com/worldnode/worldnode/node"
)

// pager holds what a connection's next page needs of the last one. Only handlers use it, and they run one at a time.
type pager struct {
	enc     encoder
	listing listing
	pages   uint64 // how many have been handed out, which is the token for the next
	keys    keysHint
}

// listing is a long result that is handed out a page at a time. It was worked
// out once, so its pages fit together. A connection holds only its latest.
type listing struct {
	field    string
	row      func(i int) any // nil once the last page is out
	from, to int
}

// keysHint is where the latest page of the method list ended, and about how many entries fit in
// the page after it once they are encoded. Reading more than that would be wasted.
type keysHint struct {
	next string
	fits int64
}

// startListing returns result with the first page of items in field.
func startListing[T any](p *pager, result fields, field string, items []T, row func(T) any) (any, error) {
	return p.start(result, field, len(items), func(i int) any { return row(items[i]) })
}

// start is startListing for rows that are made one by one.
func (p *pager) start(result fields, field string, count int, row func(i int) any) (any, error) {
	p.listing = listing{field, row, 0, count}
	return p.fill(result)
}

func nextPage(_ context.Context, s *session, p struct {
	Next string `json:"next"`
}) (any, error) {
	if s.pager.listing.row == nil || p.Next != s.pager.token() {
		return nil, node.ErrNotFound.Errorf("there is no page %.40q: only the latest listing goes on, and each page comes once; ask for the list again", p.Next)
	}
	return s.pager.fill(fields{})
}

func (p *pager) token() string { return strconv.FormatUint(p.pages, 10) }

// fill adds the listing's next page to result.
func (p *pager) fill(result fields) (any, error) {
	l := &p.listing
	rows := []any{}
	for size := 0; l.from < l.to; l.from++ {
		row := l.row(l.from)
		raw, err := p.enc.Marshal(row)
		if err != nil {
			return nil, err
		}
		size += len(raw) + 1
		if size >= pageBudget && len(rows) > 0 {
			break
		}
		rows = append(rows, row)
	}
	result[l.field] = rows
	p.pages++
	if l.from < l.to {
		result["next"] = p.token()
	} else {
		l.row = nil
	}
	return result, nil
}
