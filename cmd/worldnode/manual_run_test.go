package main

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// example is a command line that a page shows.
type example struct {
	line    string // without its comment
	output  string // as a console block shows it
	refused bool
}

var (
	trailingComment = regexp.MustCompile(`(^|\s+)#.*`)
	startsACommand  = regexp.MustCompile(`(?m)^(\$ |(\./)?worldnode |go |npm |sudo |docker )`)
)

func (p page) examples(t *testing.T) (all []example) {
	for _, b := range p.blocks {
		if b.language != "sh" && b.language != "console" {
			if startsACommand.MatchString(b.text) {
				t.Errorf("%s has a command in a block that is neither sh nor console:\n%s", p.name, b.text)
			}
			continue
		}
		for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
			typed, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			if b.language == "console" && !prompted {
				last := &all[len(all)-1]
				last.output, last.refused = last.output+line, last.refused || strings.HasPrefix(line, "worldnode: ")
			} else if code := trailingComment.ReplaceAllString(typed, ""); code != "" {
				all = append(all, example{line: strings.Join(strings.Fields(code), " "), refused: strings.HasSuffix(typed, "# refused")})
			}
		}
	}
	return all
}

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	root, unused := commandTree(), maps.Clone(cannotRun)
	for _, p := range readManual(t) {
		var runnable []example
		for _, e := range p.examples(t) {
			if err := checkNames(root, shellWords(e.line)); err != nil {
				t.Errorf("%s: %s: %v", p.name, e.line, err)
			}
			if delete(unused, e.line); cannotRun[e.line] == "" {
				runnable = append(runnable, e)
			}
		}
		if len(runnable) > 0 {
			t.Run(p.name, func(t *testing.T) { follow(t, p, runnable) })
		}
	}
	for line := range unused {
		t.Errorf("cannotRun has a command that no page shows: %s", line)
	}
}

func follow(t *testing.T, p page, examples []example) {
	if p.name != "README.md" {
		testenv.Long(t)
	}
	t.Parallel()
	r := &reader{t: t, page: p, dir: t.TempDir(), home: t.TempDir(), running: map[string]*process{}}
	if prepare := stages[p.name]; prepare != nil {
		prepare(r)
	}
	for _, e := range examples {
		r.types(e)
	}
	for _, node := range r.running {
		select {
		case <-node.done:
			t.Errorf("%q did not keep running: %s", node.Args[1:], &node.stderr)
		default:
		}
	}
}

// reader is someone who types a page's commands, in a folder and a home of their own.
type reader struct {
	t         *testing.T
	page      page
	dir, home string
	ticket    string              // the first invite or pass that was printed
	cid       string              // the last blob's
	running   map[string]*process // by data folder
}

var (
	printedTicket = regexp.MustCompile(`wn1[a-z2-7]{50,}`)
	printedCID    = regexp.MustCompile(`bafkrei[a-z2-7]+`)
)

// runs is for a command that the page takes for granted.
func (r *reader) runs(line string) { r.t.Helper(); r.types(example{line: line}) }

func (r *reader) types(e example) {
	r.t.Helper()
	filled := strings.NewReplacer("wn1…", r.ticket, "bafkrei…", r.cid, " PID", " "+strconv.Itoa(os.Getpid()), "go run ./cmd/worldnode", "worldnode")
	words := shellWords(filled.Replace(e.line))
	if words[0] != "worldnode" {
		r.t.Fatalf("%s: only worldnode is run here; add this to cannotRun, with the reason", e.line)
	}
	p := r.command(words[1:])
	switch sign := readySign(words[1:]); {
	case sign != "":
		r.keeps(p, sign)
	case e.refused:
		p.exits(exitFailed)
	default:
		p.exits(exitOK)
	}
	printed := p.stdout.String()
	r.ticket, r.cid = cmp.Or(r.ticket, printedTicket.FindString(printed)), cmp.Or(printedCID.FindString(printed), r.cid)
	if e.refused {
		printed += p.stderr.String()
	}
	if e.output != "" && !likeShown(e.output).MatchString(printed) {
		r.t.Errorf("%s printed:\n%s\nand the page shows:\n%s", e.line, printed, e.output)
	}
}

func (r *reader) command(args []string) *process {
	var input string
	if i := slices.Index(args, "<"); i >= 0 {
		args, input = args[:i], readFile(r.t, filepath.Join(r.dir, args[i+1]))
	}
	p := folder{t: r.t}.command(args...).input(input) // an empty WORLDNODE_DATA leaves the default
	p.Dir = r.dir
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_DATA_HOME", "LocalAppData", "TMPDIR", "TMP"} {
		p.env(name + "=" + r.home)
	}
	return p.env("WORLDNODE_NO_OPEN=true", "WORLDNODE_FAST=true", "WORLDNODE_DURATION=1s", "WORLDNODE_BOTS=2")
}

// readySign returns what a command that runs until stopped says once it is ready, or "" for any other command.
func readySign(args []string) string {
	switch {
	case slices.Contains(services, args[0]) && slices.Contains(args, "--json"):
		return `"ready":true`
	case slices.Contains(services, args[0]):
		return "Ready."
	case args[0] == "watch":
		return "Watching"
	case slices.Contains(args, "--play"):
		return "http://"
	}
	return ""
}

// keeps starts p as if in another terminal, after stopping any node that has its folder.
func (r *reader) keeps(p *process, sign string) {
	r.t.Helper()
	data := "the default"
	if i := slices.Index(p.Args, "--data"); i >= 0 {
		data = filepath.Clean(p.Args[i+1])
	} else if p.Args[1] == "demo" {
		data = "its own"
	}
	if earlier := r.running[data]; earlier != nil {
		_ = earlier.Process.Kill() // if it has ended, so much the better
		<-earlier.done
	}
	if r.running[data] = p.start(); p.Args[1] == "watch" {
		p.notes(sign)
	} else {
		p.prints(sign)
	}
}

var varies = regexp.MustCompile(`\w*…|\d[\d.]*\d|\d`)

// likeShown matches a page's output with any numbers, and any text for a word that is cut short.
func likeShown(output string) *regexp.Regexp {
	var pattern strings.Builder
	literals := varies.Split(output, -1)
	for i, part := range varies.FindAllString(output, -1) {
		pattern.WriteString(regexp.QuoteMeta(literals[i]))
		if strings.HasSuffix(part, "…") {
			pattern.WriteString(`.*`)
		} else {
			pattern.WriteString(`[\d.]+`)
		}
	}
	return regexp.MustCompile("^" + pattern.String() + regexp.QuoteMeta(literals[len(literals)-1]) + "$")
}

func TestTheManualsTOMLIsAccepted(t *testing.T) {
	t.Parallel()
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			switch {
			case b.language != "toml":
			case strings.Contains(b.text, "[[route]]"), strings.HasPrefix(b.text, "route = ["):
				newFolder(t).ok("routes", "check", tempFile(t, b.text))
			default:
				newFolder(t).ok("version", "--config", tempFile(t, b.text))
			}
		}
	}
}
