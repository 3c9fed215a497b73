package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/internal/wire"
)

// encoder makes JSON-RPC messages in a connection's encoding.
type encoder struct {
	wire.Encoding
	// An error that has no reason is the node's own fault, and is logged, unless the client's going caused it.
	log       *slog.Logger
	connected context.Context
	redactor
}

func (e encoder) reply(id []byte, result any, err error) []byte {
	if err != nil {
		return e.errorReply(id, err)
	}
	var body []byte
	switch result := result.(type) {
	case nil:
		body = e.Object(nil).End()
	case encoded:
		body = result
	default:
		if body, err = e.Marshal(result); err != nil {
			return e.errorReply(id, fmt.Errorf("encode the result: %w", err))
		}
	}
	return e.Message(len(body)).Raw("id", id).Raw("result", body).End()
}

func (e encoder) errorReply(id []byte, err error) []byte {
	if node.ReasonOf(err) == "" && e.connected.Err() == nil {
		e.log.Warn("a client's call failed", "error", err)
	}
	body, _ := e.Marshal(describe(e.redact(err))) // numbers and valid text always encode
	return e.Message(len(body)).Raw("id", id).Raw("error", body).End()
}

// notification takes parameters that are encoded, or fields of numbers and valid text.
func (e encoder) notification(method string, params any) []byte {
	body, ok := params.(encoded)
	if !ok {
		body, _ = e.Marshal(params)
	}
	return e.Message(len(body)).Text("method", method).Raw("params", body).End()
}

// rejection is the parameters that every write.rejected has.
func (e encoder) rejection(key string, err error) fields {
	body := describe(e.redact(err))
	return fields{"key": key, "reason": body.Data.Reason, "message": body.Message}
}

// listOf keeps an empty list from being encoded as null.
func listOf[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// rowsOf returns a row for each item. Like listOf, it never returns nil.
func rowsOf[T, Row any](items []T, row func(T) Row) []Row {
	rows := make([]Row, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return rows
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
