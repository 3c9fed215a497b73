package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// TestTheManualNamesRealCommandsAndFlags is for those in running text and tables, which have placeholders and cannot be run.
func TestTheManualNamesRealCommandsAndFlags(t *testing.T) {
	root := commandTree()
	for _, p := range readManual(t) {
		for _, span := range p.spans() {
			words := shellWords(span)
			var err error
			switch cmd, _, _ := root.Find(words); {
			case len(words) == 0 || p.name == "docs/reference/formats.md" && !longFlag.MatchString(span): // its signed strings start with the program's name
			case strings.HasPrefix(span, "--"):
				for _, name := range submatches(longFlag, span) {
					if !anyHasFlag(root, name) && !strings.HasPrefix(name, "worldnode-") { // those are the Godot addon's
						err = fmt.Errorf("no command has --%s", name)
					}
				}
			case cmd != root && (p.name == "docs/reference/cli.md" || longFlag.MatchString(span)):
				err = checkWorldnode(root, words)
			default:
				err = checkNames(root, words)
			}
			if err != nil {
				t.Errorf("%s: `%s`: %v", p.name, span, err)
			}
		}
	}
}

func commandTree() *cobra.Command {
	root := spareCommands()
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	return root
}

func anyHasFlag(cmd *cobra.Command, name string) bool {
	return cmd.Flag(name) != nil || slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return anyHasFlag(sub, name) })
}

// checkNames checks what a command line names of this project, without running it.
func checkNames(root *cobra.Command, words []string) (err error) {
	if len(words) > 3 && words[0] == "sudo" && words[1] == "-u" {
		words = words[3:]
	}
	if i := slices.Index(words, "worldnode"); i > 1 && words[0] == "docker" && words[1] != "build" { // the image, or the program in it
		words = words[i:]
	}
	switch {
	case len(words) > 1 && words[0] == "worldnode":
		return checkWorldnode(root, words[1:])
	case len(words) > 1 && words[0] == "go":
		return checkGo(root, words[1:])
	}
	return nil
}

var (
	longFlag  = regexp.MustCompile(`(?:^|[\s\[])--([a-z][a-z-]*)`)
	plainWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

func checkWorldnode(root *cobra.Command, args []string) error {
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if cmd.HasSubCommands() && len(rest) > 0 && plainWord.MatchString(rest[0]) {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), rest[0])
	}
	for _, name := range submatches(longFlag, strings.Join(rest, " ")) {
		if cmd.Flag(name) == nil && name != "help" {
			return fmt.Errorf("%s has no --%s", cmd.CommandPath(), name)
		}
	}
	return nil
}

var (
	testName     = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz)\w+)\(`)
	declaredFlag = regexp.MustCompile(`\bflags?\.\w+\((?:&[\w.]+, )?"([\w-]+)"`)
	goFlags      = []string{"v", "run", "bench", "benchtime", "fuzz", "list", "count", "cpu", "timeout", "race", "o", "trimpath", "ldflags", "tags"}
)

// checkGo checks that the packages exist, that they declare the flags that are not Go's own, and that each pattern selects a test.
func checkGo(root *cobra.Command, args []string) (err error) {
	dir := "."
	if args[0] == "-C" {
		dir, args = args[1], args[2:]
	}
	if !slices.Contains([]string{"test", "run", "build", "install"}, args[0]) {
		return nil
	}
	if len(args) > 2 && args[0] == "run" && args[1] == "./cmd/worldnode" {
		return checkWorldnode(root, args[2:])
	}
	var source strings.Builder
	for _, arg := range args[1:] {
		if isPackage := strings.HasPrefix(arg, "./") || arg == "." && args[0] == "run"; !isPackage || strings.HasSuffix(arg, "...") {
			continue
		}
		files, _ := filepath.Glob(filepath.Join(repository, dir, arg, "*.go")) // none is reported
		if len(files) == 0 && source.Len() == 0 {
			return fmt.Errorf("there is no package %s", arg)
		}
		shared, _ := filepath.Glob(filepath.Join(repository, dir, arg, "..", "simtest", "*.go")) // the simulations' flags
		for _, file := range append(files, shared...) {
			text, readErr := os.ReadFile(file)
			source.Write(text)
			err = errors.Join(err, readErr)
		}
	}
	for i, arg := range args {
		name, isFlag := strings.CutPrefix(arg, "-")
		name, _, _ = strings.Cut(name, "=")
		switch {
		case !isFlag || source.Len() == 0:
		case !slices.Contains(goFlags, name) && !slices.Contains(submatches(declaredFlag, source.String()), name):
			err = errors.Join(err, fmt.Errorf("the package has no flag %s", arg))
		case slices.Contains([]string{"run", "bench", "fuzz"}, name) && args[i+1] != "^$":
			if !slices.ContainsFunc(submatches(testName, source.String()), regexp.MustCompile(args[i+1]).MatchString) {
				err = errors.Join(err, fmt.Errorf("%s %s selects nothing", arg, args[i+1]))
			}
		}
	}
	return err
}

var quotedOrBare = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

// shellWords splits a line whose quotes enclose whole words.
func shellWords(line string) (words []string) {
	for _, m := range quotedOrBare.FindAllStringSubmatch(line, -1) {
		words = append(words, m[1]+m[2]+m[3])
	}
	return words
}
