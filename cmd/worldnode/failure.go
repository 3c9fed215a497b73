package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitNoValue     = 3
	exitInterrupted = 130
)

// errNoValue marks a key that has no value, which scripts tell from a failure.
var errNoValue = errors.New("has no value")

// usageError is a command line that could not be understood.
type usageError struct {
	error
	command string
}

// outputError is a failure to write to stdout.
type outputError struct{ cause error }

func (e outputError) Error() string { return "cannot write the output: " + e.cause.Error() }

// readerLeft reports whether stdout is a pipe that was closed, as `head` does once it has enough.
func (e outputError) readerLeft() bool {
	const brokenPipe, pipeClosing = syscall.Errno(109), syscall.Errno(232) // on Windows
	return errors.Is(e.cause, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(e.cause, brokenPipe) || errors.Is(e.cause, pipeClosing))
}

// failure is an error as --json prints it.
type failure struct {
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	Problems []problem `json:"problems,omitempty"`
}

// reportError prints err on stderr, and returns the exit code for it.
func reportError(ctx context.Context, env *environment, err error) (exitCode int) {
	if out, ok := errors.AsType[outputError](err); err == nil || ok && out.readerLeft() {
		return exitOK
	}
	f, exitCode := failure{Reason: cmp.Or(reasonOf(err), "failed"), Message: hideInvites(strings.TrimSpace(err.Error()))}, exitFailed
	if table, ok := errors.AsType[*tableError](err); ok {
		f.Reason, f.Problems = string(node.ErrInvalid), table.problems
	}
	usage, misused := errors.AsType[usageError](err)
	switch {
	case misused:
		f.Reason, exitCode = string(node.ErrInvalid), exitUsage
	case errors.Is(err, errNoValue):
		exitCode = exitNoValue
	case ctx.Err() != nil:
		f, exitCode = failure{Reason: "interrupted", Message: "interrupted"}, exitInterrupted
	}

	if env.out.asJSON {
		fmt.Fprintln(env.stderr.to, jsonText(map[string]failure{"error": f}))
		return exitCode
	}
	for line := range strings.SplitSeq("worldnode: "+f.Message, "\n") {
		env.stderr.note("%s", strings.ReplaceAll(line, "\t", "  "))
	}
	if misused {
		env.stderr.note("See `%s --help`.", usage.command)
	}
	return exitCode
}

// inviteText is enough of an invite, or of a relay's pass, not to be a word or a name.
var inviteText = regexp.MustCompile(`(?i)\bwn1a[a-z2-7]{24,}`)

// hideInvites keeps an invite that was pasted in the wrong place out of the log.
func hideInvites(message string) string { return inviteText.ReplaceAllLiteralString(message, "wn1…") }

// reasonOf returns the protocol's name for why err happened, or "".
func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*remote.Error](err); ok {
		return refusal.Reason
	}
	return string(node.ReasonOf(err))
}
