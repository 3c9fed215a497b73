package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/input"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// maxInput bounds a file or stdin. It fits the JSON of any value, and any table.
const maxInput = 4 << 20

// readInput reads a file, or stdin if path is "-".
func readInput(ctx context.Context, path string) ([]byte, error) {
	return unlessInterrupted(ctx, func() ([]byte, error) {
		if path == "-" {
			return input.Read(inputName(path), os.Stdin, maxInput)
		}
		return input.ReadFile(path, maxInput)
	})
}

// unlessInterrupted is for reading a terminal or a pipe, which cannot be
// interrupted. If ctx ends first, so does the process.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		return result, err
	}
}

// canAsk reports whether a person is there to answer a question.
func canAsk(out *output) bool {
	return !out.asJSON && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// ask shows the output so far and a question, and reports whether the answer is yes.
func ask(ctx context.Context, env *environment, question string) (bool, error) {
	if err := env.out.flush(); err != nil {
		return false, err
	}
	fmt.Fprint(env.stderr.to, question, " [y/N] ")
	line, err := unlessInterrupted(ctx, func() ([]byte, error) {
		lines := bufio.NewScanner(os.Stdin)
		lines.Scan()
		return lines.Bytes(), lines.Err()
	})
	answer := strings.ToLower(strings.TrimSpace(string(line)))
	return answer == "y" || answer == "yes", err
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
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
func checkInvite(folder *dataFolder, text string) error {
	if _, err := roles.ParseID(text); err == nil { // of a room that was left
		return folder.checkHasNode()
	}
	ticket, err := roles.ParseTicket(text)
	if err == nil && ticket.IsPass() {
		return node.ErrInvalid.Errorf("that is a relay's pass, not an invite; it goes after --relay")
	}
	return err
}

// checkRoomName refuses a name for a room that is to be created or renamed.
func checkRoomName(name string) error {
	switch name = strings.TrimSpace(name); {
	case name == "":
		return node.ErrInvalid.Errorf("the room's name is empty")
	case strings.EqualFold(name, "Home"):
		return node.ErrInvalid.Errorf("Home is every node's private room, and is never shared; choose another name")
	}
	return roles.CheckName(name)
}
