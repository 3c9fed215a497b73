package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Problem is one reason to refuse a table.
type Problem struct {
	// Line counts from 1. It is 0 for a table that came from Decode, where
	// Message names the row instead.
	Line int
	// Message names the cause and the way out. It is one line of printable text.
	Message string
}

// Error is the error that Parse and Decode return. It holds the problems found,
// in line order. After 1,000 of them, a last one says that there are more.
type Error struct {
	Problems []Problem
}

// Error prints one problem a line, each as "line N: message".
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.Message
		if p.Line > 0 {
			lines[i] = fmt.Sprintf("line %d: %s", p.Line, p.Message)
		}
	}
	return strings.Join(lines, "\n")
}

// report collects problems.
type report struct {
	problems []Problem
	overflow bool
}

func (r *report) add(line int, format string, args ...any) {
	if len(r.problems) == maxProblems {
		r.overflow = true
		return
	}
	r.problems = append(r.problems, Problem{line, printable(fmt.Sprintf(format, args...))})
}

// err returns an *Error, or nil if nothing was added.
func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	problems := slices.Clone(r.problems)
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if r.overflow {
		problems = append(problems, Problem{problems[len(problems)-1].Line,
			"there are more problems than are listed; fix these and check again"})
	}
	return &Error{Problems: problems}
}

// refuse returns an *Error with one problem.
func refuse(line int, format string, args ...any) error {
	var r report
	r.add(line, format, args...)
	return r.err()
}

// quote shows a user's text in a message: quoted, escaped and cut short.
func quote(s string) string {
	if len(s) <= maxQuotedBytes {
		return strconv.Quote(s)
	}
	end := maxQuotedBytes
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return strconv.Quote(s[:end]) + "..."
}

// printable escapes whatever a terminal would act on or hide. Every message
// passes through it, because the libraries' errors repeat their input.
func printable(s string) string {
	var b strings.Builder
	for _, c := range s {
		if strconv.IsPrint(c) {
			b.WriteRune(c)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return b.String()
}
