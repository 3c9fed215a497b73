package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// maxInput bounds a file or stdin. It fits the JSON of any value, and any table.
const maxInput = 4 << 20

// readInput reads a file, or stdin if path is "-".
func readInput(ctx context.Context, path string) ([]byte, error) {
	type result struct {
		data []byte
		err  error
	}
	// Reading a terminal or a pipe cannot be interrupted. If ctx ends first, so does the process.
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() { done <- r }()
		file := os.Stdin
		if path != "-" {
			if file, r.err = os.Open(path); r.err != nil {
				return
			}
			defer file.Close()
		}
		r.data, r.err = io.ReadAll(io.LimitReader(file, maxInput+1))
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case r := <-done:
		switch {
		case errors.Is(r.err, fs.ErrNotExist):
			return nil, node.ErrNotFound.Errorf("there is no file %s", path)
		case r.err != nil:
			return nil, node.ErrInvalid.Errorf("cannot read %s: %w", inputName(path), withoutPath(r.err))
		case len(r.data) > maxInput:
			return nil, node.ErrTooLarge.Errorf("%s is too large: the limit is %d MiB", inputName(path), maxInput>>20)
		}
		return r.data, nil
	}
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// withoutPath is for a message that names the file itself.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// readTable reads a route table. With no path it returns nil, which means the default.
func readTable(ctx context.Context, path string) (*routes.Table, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readInput(ctx, path)
	if err != nil {
		return nil, err
	}
	table, err := routes.Parse(text)
	if refusal, ok := errors.AsType[*routes.Error](err); ok {
		bad := &tableError{file: inputName(path)}
		for _, p := range refusal.Problems {
			bad.problems = append(bad.problems, problem(p))
		}
		return nil, bad
	}
	return table, err
}

type problem struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// tableError is a route table's problems, with the file that has them.
type tableError struct {
	file     string
	problems []problem
}

func (e *tableError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "the route table in %s has %s:", e.file, count(len(e.problems), "problem"))
	for _, p := range e.problems {
		fmt.Fprintf(&b, "\n  line %d: %s", p.Line, p.Message)
	}
	return b.String()
}

// checkInvite refuses what Node.Join would refuse without asking anyone.
func (c *cli) checkInvite(text string) error {
	if _, err := roles.ParseID(text); err == nil { // of a room that was left
		return c.checkHasNode()
	}
	_, err := roles.ParseTicket(text)
	return err
}

// checkRoomName refuses a name for a room that is to be created.
func checkRoomName(name string) error {
	switch name = strings.TrimSpace(name); {
	case name == "":
		return node.ErrInvalid.Errorf("the room's name is empty")
	case strings.EqualFold(name, "Home"):
		return node.ErrInvalid.Errorf("Home is every node's private room, and is never shared; choose another name")
	}
	return roles.CheckName(name)
}
