package sidecar

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/worldnode/worldnode/node"
)

// JSON-RPC's error codes.
const (
	codeParse    = -32700
	codeRequest  = -32600
	codeMethod   = -32601
	codeParams   = -32602
	codeInternal = -32603
	codeRefused  = -32000
)

// maxMessage keeps an error within a page, however much of it JSON escapes.
const maxMessage = 4 << 10

// codedError is an error whose code does not follow from its reason.
type codedError struct {
	code int
	error
}

func (e codedError) Unwrap() error { return e.error }

// errorBody is an error as a client gets it.
type errorBody struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Reason node.Reason `json:"reason"`
	} `json:"data"`
}

func describe(err error) errorBody {
	body := errorBody{Code: codeRefused, Message: truncate(err.Error(), maxMessage)}
	switch body.Data.Reason = node.ReasonOf(err); body.Data.Reason {
	case "":
		body.Code, body.Data.Reason = codeInternal, node.ErrNotReady
	case node.ErrInvalid:
		body.Code = codeParams
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		body.Code = coded.code
	}
	return body
}

// truncate returns text as valid UTF-8 of about limit bytes at most.
func truncate(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// redactor keeps what is the host's own business out of the errors that a guest is given. The zero value changes nothing.
type redactor struct{ dataDir string }

func (r redactor) redact(err error) error {
	if r.dataDir == "" {
		return err
	}
	_, namesFile := errors.AsType[*fs.PathError](err)
	switch reason := node.ReasonOf(err); {
	case reason == node.ErrDiskFull:
		return reason.Errorf("the host has no space for that; erase something, or tell whoever runs the host")
	case reason == "":
		return errors.New("the host has failed to do that; try again, or tell whoever runs the host")
	case namesFile || filepath.IsAbs(r.dataDir) && strings.Contains(err.Error(), r.dataDir):
		return reason.Errorf("the host cannot do that just now; try again, or tell whoever runs the host")
	}
	return err
}
