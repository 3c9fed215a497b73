package remote

import (
	"context"
	"encoding/json"
	"time"

	"github.com/worldnode/worldnode/state/value"
)

// Write is one write of a batch: it sets a key, erases it, or adds to it.
type Write struct {
	Key string
	// Value is a value.Value, or anything that value.From takes. Nil is null, which is a value.
	Value any
	Erase bool
	// Durable has the value stored even if the key has no route.
	Durable bool
	// Private has the write refused unless the room's table makes the key private.
	Private bool
	// TTL is how long the value lasts, or 0 for no limit.
	TTL time.Duration
	// Add, if set, takes the place of Value, Erase and TTL.
	Add *Add
}

// Add changes a counter, which is a durable key that holds an integer or nothing. With
// a bound it is decided by the room's authority, and past that it fails with "out_of_range".
type Add struct {
	Amount   int64
	Min, Max *int64
}

func (a *Add) bounded() bool { return a != nil && (a.Min != nil || a.Max != nil) }

// Expect is a condition of a batch: that a key has this version, or with "" that it has no value.
type Expect struct {
	Key     string `json:"key"`
	Version string `json:"version"`
}

// Sum is the result of add.
type Sum struct {
	Value int64 `json:"value"`
}

// UnmarshalJSON also reads a sum that is too large for a double, which JSON spells as an object.
func (s *Sum) UnmarshalJSON(text []byte) error {
	var result struct{ Value value.Value }
	if err := json.Unmarshal(text, &result); err != nil {
		return err
	}
	return result.Value.Decode(&s.Value)
}

// request is a write, ready to send.
type request struct {
	method string
	params fields
	// changes is what a mirror shows until the answer. A decision has none, since it may well be refused.
	changes []change
}

// encode returns a write as an element of a batch. It leaves it to the node to refuse fields that exclude each other.
func (w Write) encode() (params fields, c change, err error) {
	params, c.Key = fields{"key": w.Key}, w.Key
	if w.Value != nil || !w.Erase && w.Add == nil {
		if c.Value, err = value.From(w.Value); err != nil {
			return nil, c, err
		}
		params["value"] = c.Value
	}
	if w.Erase {
		params["erase"], c.Erased = true, true
	}
	if w.Durable {
		params["channel"] = "durable"
	}
	if w.Private {
		params["read"], c.private = "author", true
	}
	if w.TTL != 0 {
		params["ttl_s"] = w.TTL.Seconds()
	}
	if w.Add != nil {
		params["add"], c.adds, c.amount = w.Add.Amount, true, w.Add.Amount
		if w.Add.Min != nil {
			params["min"] = *w.Add.Min
		}
		if w.Add.Max != nil {
			params["max"] = *w.Add.Max
		}
	}
	return params, c, nil
}

func setRequest(w Write) (request, error) {
	params, c, err := w.encode()
	if err != nil {
		return request{}, unsendable("set", err)
	}
	return request{"set", params, []change{c}}, nil
}

func addRequest(key string, add Add) request {
	params, c, _ := Write{Key: key, Add: &add}.encode() // only a value can fail
	params["amount"] = params["add"]
	delete(params, "add")
	if add.bounded() {
		return request{"add", params, nil}
	}
	return request{"add", params, []change{c}}
}

func batchRequest(expect []Expect, writes []Write) (r request, err error) {
	encoded, changes, decision := make([]fields, len(writes)), make([]change, len(writes)), len(expect) > 0
	for i, w := range writes {
		if encoded[i], changes[i], err = w.encode(); err != nil {
			return r, unsendable("batch", err)
		}
		decision = decision || w.Add.bounded()
	}
	r = request{method: "batch", params: fields{"writes": encoded}}
	if len(expect) > 0 {
		r.params["expect"] = expect
	}
	if !decision {
		r.changes = changes
	}
	return r, nil
}

// SetExpiring is Set for a durable value that is erased once ttl has passed. A ttl of 0 is no limit.
func (c *Client) SetExpiring(ctx context.Context, key string, v any, ttl time.Duration) error {
	r, err := setRequest(Write{Key: key, Value: v, TTL: ttl})
	if err != nil {
		return err
	}
	return c.Call(ctx, r.method, r.params, nil)
}

// SetPrivate is Set for a value that must be sealed, or else refused.
func (c *Client) SetPrivate(ctx context.Context, key string, v any) error {
	r, err := setRequest(Write{Key: key, Value: v, Private: true})
	if err != nil {
		return err
	}
	return c.Call(ctx, r.method, r.params, nil)
}

// Add adds to a counter, and returns its value as the node then has it.
func (c *Client) Add(ctx context.Context, key string, add Add) (int64, error) {
	var sum Sum
	r := addRequest(key, add)
	err := c.Call(ctx, r.method, r.params, &sum)
	return sum.Value, err
}

// BatchIf writes durable keys as one commit, unless an expectation fails, which is "conflict". With expectations
// or a bounded add it can wait 20 seconds for the room's authority, and after "unreachable" it may or may not have been applied.
func (c *Client) BatchIf(ctx context.Context, expect []Expect, writes ...Write) error {
	r, err := batchRequest(expect, writes)
	if err != nil {
		return err
	}
	return c.Call(ctx, r.method, r.params, nil)
}
