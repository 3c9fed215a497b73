// Package csharp has only tests, which run those of the C# client in test/ and compare its sources with the protocol's page.
package csharp

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/testnet/testenv"
)

const repository = "../../.."

var (
	only    = flag.String("only", "", "run the tests in C# whose names match this `PATTERN`")
	measure = flag.Bool("measure", false, "run the benchmark")
)

// sources returns the C# files below a folder as one text. Reading them also tells Go's test cache of them.
func sources(t *testing.T, dir string) string {
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".cs" {
			return err
		}
		text, err := os.ReadFile(path)
		all.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = repository, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// suite builds the tests and a node, and calls use for each runtime, with a function that runs the tests on it.
func suite(t *testing.T, use func(t *testing.T, run func(args ...string) string)) {
	if _, err := exec.LookPath("dotnet"); err != nil {
		testenv.Skip(t, "this needs the .NET SDK: %v", err)
	}
	sources(t, "src")
	sources(t, "test")
	sources(t, "unity")
	out := t.TempDir()
	node := filepath.Join(out, "worldnode.exe") // Windows needs the ending, and the others do not mind it
	run(t, nil, "go", "build", "-ldflags=-s -w", "-o", node, "./cmd/worldnode")
	// The analysers double the time, and .ci/run has them run by themselves.
	run(t, testenv.QuietDotnet, "dotnet", "build", "node/clients/csharp/test", "-c", "Release", "--artifacts-path", out, "--disable-build-servers", "-p:RunAnalyzers=false")
	tests := filepath.Join(out, "bin", "Worldnode.Tests", "release", "Worldnode.Tests.dll")

	for _, command := range [][]string{{"dotnet", "exec", "--runtimeconfig", "node/clients/csharp/test/dotnet.runtimeconfig.json", tests}, {"mono", tests}} {
		t.Run(command[0], func(t *testing.T) {
			if _, err := exec.LookPath(command[0]); err != nil {
				testenv.Skip(t, "this needs Mono: %v", err)
			}
			use(t, func(args ...string) string {
				// The Unity components must find the node by themselves.
				return run(t, []string{"WORLDNODE_TEST_BINARY=" + node, "WORLDNODE_BINARY="}, command[0], append(command[1:], args...)...)
			})
		})
	}
}

func TestTheClientOnEachRuntime(t *testing.T) {
	testenv.Long(t)
	suite(t, func(t *testing.T, run func(...string) string) { t.Log(run(*only)) })
}

func TestTakingInPlayers(t *testing.T) {
	if !*measure {
		t.Skip("a benchmark, which -measure runs")
	}
	suite(t, func(t *testing.T, run func(...string) string) { t.Log("\n" + run("bench")) })
}

var (
	quoted  = regexp.MustCompile("`([^`]*)`")
	nested  = regexp.MustCompile(`: \[.*\]|:.*`)
	wording = regexp.MustCompile(`[\w.]+`)
)

// names returns what a table's cell has in backquotes, less what is inside brackets.
func names(cell string) (found []string) {
	for _, span := range quoted.FindAllStringSubmatch(cell, -1) {
		for _, word := range wording.FindAllString(nested.ReplaceAllString(span[1], ""), -1) {
			if word != "or" {
				found = append(found, word)
			}
		}
	}
	return found
}

// The tests in C# check that the node takes each call, and that each record has the fields that come.
func TestTheClientHasEveryMethodNotificationFieldAndReason(t *testing.T) {
	page, err := os.ReadFile(repository + "/docs/reference/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	client := sources(t, "src")
	// How each table's first column is spelt in C#, and how many of the columns after it are fields.
	tables := map[string]struct {
		use    string
		fields int
	}{
		"| Method | Parameters |":       {`(Call|CallPaged|List|Notify|Ask)\("NAME"`, 2},
		"| Notification | Parameters |": {`Route\("NAME"`, 1},
		"| Reason | Meaning |":          {`const string \w+ = "NAME"`, 0},
	}
	for heading, table := range tables {
		rows := 0
		for block := range strings.SplitSeq(string(page), "\n\n") {
			if !strings.HasPrefix(block, heading) {
				continue
			}
			for _, row := range strings.Split(strings.TrimSpace(block), "\n")[2:] {
				rows++
				cells := strings.Split(row, "|")[1:]
				for _, name := range names(cells[0]) {
					if !regexp.MustCompile(strings.ReplaceAll(table.use, "NAME", regexp.QuoteMeta(name))).MatchString(client) {
						t.Errorf("the C# client lacks %s", name)
					}
				}
				for _, field := range names(strings.Join(cells[1:1+table.fields], " ")) {
					if !strings.Contains(client, `"`+field+`"`) {
						t.Errorf("the C# client lacks the field %s of%s", field, cells[0])
					}
				}
			}
		}
		if rows < 10 {
			t.Errorf("the page has %d rows under %q", rows, heading)
		}
	}
}
