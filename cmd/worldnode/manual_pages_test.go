package main

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	repository   = "../.."
	contentsPage = "docs/README.md"
)

// page is the README, or a page of docs.
type page struct {
	name   string // its path in the repository
	prose  string // without the fenced blocks
	blocks []block
}

type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readManual(t *testing.T) (pages []page) {
	names := []string{"README.md"}
	err := fs.WalkDir(os.DirFS(repository), "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	})
	if err != nil || !slices.Contains(names, contentsPage) {
		t.Fatalf("docs has no contents page (%v)", err)
	}
	for _, name := range names {
		text := strings.ReplaceAll(readFile(t, filepath.Join(repository, name)), "\r\n", "\n")
		p := page{name: name, prose: fenced.ReplaceAllString(text, "")}
		if strings.Contains(p.prose, "```") {
			t.Errorf("%s has a fence that is indented or not closed, whose commands would go untried", name)
		}
		for _, m := range fenced.FindAllStringSubmatch(text, -1) {
			p.blocks = append(p.blocks, block{m[1], m[2]})
		}
		pages = append(pages, p)
	}
	return pages
}

func submatches(pattern *regexp.Regexp, text string) (found []string) {
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	sourcePath  = regexp.MustCompile(`^(cmd|node|replicate|state|roles|routes|testnet|docs|\.ci)/[\w./-]+$`)
)

// spans returns what the page has in backquotes.
func (p page) spans() []string { return submatches(codeSpan, p.prose) }

// anchors returns the names that GitHub gives the page's headings.
func (p page) anchors() (names []string) {
	for _, title := range submatches(heading, p.prose) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
	}
	return names
}

func inRepository(name string) bool {
	_, err := os.Stat(filepath.Join(repository, name))
	return err == nil
}

func TestTheManualsLinksAndPathsLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for _, p := range pages {
		for _, target := range submatches(link, codeSpan.ReplaceAllString(p.prose, "code")) {
			if strings.HasPrefix(target, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(target, "#")
			name := p.name
			if file != "" {
				name = path.Join(path.Dir(p.name), file)
			}
			has := func(other page) bool { return other.name == name && slices.Contains(other.anchors(), anchor) }
			if !inRepository(name) || anchor != "" && !slices.ContainsFunc(pages, has) {
				t.Errorf("%s links to %s, which is not there", p.name, target)
			}
		}
		for _, span := range p.spans() {
			if sourcePath.MatchString(span) && !inRepository(span) {
				t.Errorf("%s names %s, which is not there", p.name, span)
			}
		}
	}
}

func TestTheManualsContentsListEveryPage(t *testing.T) {
	t.Parallel()
	contents := readFile(t, filepath.Join(repository, contentsPage))
	for _, p := range readManual(t) {
		name, inDocs := strings.CutPrefix(p.name, "docs/")
		if inDocs && p.name != contentsPage && !strings.Contains(contents, "]("+name+") |") {
			t.Errorf("%s has no row for %s", contentsPage, name)
		}
	}
}
