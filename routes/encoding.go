package routes

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// The encoded table is signed into the membership log, so a table has exactly
// one encoding: core deterministic CBOR with every zero field left out. Field
// numbers are never reused. A new column takes a new number and a zero value
// that means what its absence meant, which leaves older tables' bytes as they are.
type wireTable struct {
	DefaultRole uint8     `cbor:"1,keyasint,omitempty"`
	Reject      bool      `cbor:"2,keyasint,omitempty"`
	Rows        []wireRow `cbor:"3,keyasint,omitempty"`
}

// wireRow has the fields of Row, in their order, so that each converts to the other.
type wireRow struct {
	Prefix     string   `cbor:"1,keyasint,omitempty"`
	Key        string   `cbor:"2,keyasint,omitempty"`
	Channel    Channel  `cbor:"3,keyasint,omitempty"`
	Role       Role     `cbor:"4,keyasint,omitempty"`
	MapScope   string   `cbor:"5,keyasint,omitempty"`
	Author     []string `cbor:"6,keyasint,omitempty"`
	Authority  bool     `cbor:"7,keyasint,omitempty"`
	Keep       bool     `cbor:"8,keyasint,omitempty"`
	Promotable bool     `cbor:"9,keyasint,omitempty"`
	Personal   bool     `cbor:"11,keyasint,omitempty"`
	Private    bool     `cbor:"12,keyasint,omitempty"`
	Positions  string   `cbor:"10,keyasint,omitempty"`
}

var (
	encoder = must(cbor.CoreDetEncOptions().EncMode())
	decoder = must(cbor.DecOptions{
		DupMapKey:         cbor.DupMapKeyEnforcedAPF,
		IndefLength:       cbor.IndefLengthForbidden,
		TagsMd:            cbor.TagsForbidden,
		MaxArrayElements:  maxRows,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	}.DecMode())
)

// must is for calls that no input can make fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("routes: %w", err))
	}
	return v
}

// Encode returns the table as deterministic CBOR, at most 256 KiB of it. The
// caller owns the bytes.
func (t *Table) Encode() []byte { return slices.Clone(t.encoded) }

// encode encodes the given rows under the table's settings.
func (t *Table) encode(rows []Row) []byte {
	w := wireTable{DefaultRole: uint8(t.defaultRole), Reject: t.reject, Rows: make([]wireRow, len(rows))}
	for i, r := range rows {
		w.Rows[i] = wireRow(r)
	}
	return must(encoder.Marshal(w))
}

const upgrade = "upgrade this node"

// newerTable is the refusal of a table that a later build made.
type newerTable struct{ error }

func (e newerTable) Unwrap() []error { return []error{e.error, errors.ErrUnsupported} }

// Decode reads what Encode wrote, and is safe on bytes from a peer. It refuses
// whatever Parse would, any other encoding of a table, and any field or value
// that this build does not know. The error is an *Error, and in that last case
// errors.ErrUnsupported too. Decode does not keep data.
func Decode(data []byte) (*Table, error) {
	if len(data) > maxEncodedBytes {
		return nil, refuse(0, "the encoded route table is %d bytes and the limit is %d KiB", len(data), maxEncodedBytes>>10)
	}
	var w wireTable
	if err := decoder.Unmarshal(data, &w); err != nil {
		if _, ok := errors.AsType[*cbor.UnknownFieldError](err); ok {
			return nil, newerTable{refuse(0, "the route table has a column or setting that this build does not know; %s", upgrade)}
		}
		return nil, refuse(0, "the encoded route table is malformed: %.200v", err)
	}

	t := &Table{defaultRole: Role(w.DefaultRole), reject: w.Reject}
	d := draft{table: t, origins: make([]origin, len(w.Rows))}
	if t.defaultRole == None {
		d.add(0, "the encoded route table is malformed: it has no default role")
	} else if t.defaultRole > Owner {
		d.add(0, "the route table has the unknown default role %d; %s", w.DefaultRole, upgrade)
	}
	for i, r := range w.Rows {
		row, o := Row(r), &d.origins[i]
		o.number = i + 1
		if row.Channel == 0 {
			d.fault(o, "channel", "the row has no channel")
		} else if !row.Channel.valid() {
			d.fault(o, "channel", "unknown channel %d; %s", r.Channel, upgrade)
		}
		if row.Role > Owner {
			d.fault(o, "role", "unknown role %d; %s", r.Role, upgrade)
		}
		t.rows = append(t.rows, row)
	}
	if _, err := d.finish(); err != nil {
		if t.defaultRole > Owner || slices.ContainsFunc(t.rows, func(r Row) bool { return r.Role > Owner || r.Channel != 0 && !r.Channel.valid() }) {
			err = newerTable{err}
		}
		return nil, err
	}
	if !bytes.Equal(t.encoded, data) {
		return nil, refuse(0, "the encoded route table is malformed: it is not in canonical form")
	}
	return t, nil
}
