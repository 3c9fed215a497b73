package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/worldnode/worldnode/node"
)

// defaultDataDir returns "" if the user has no data directory.
func defaultDataDir() string {
	var base string
	var err error
	switch runtime.GOOS {
	case "windows":
		base, err = os.UserCacheDir() // %LocalAppData%, which does not roam: an identity belongs to one machine
	case "darwin":
		base, err = os.UserConfigDir() // ~/Library/Application Support
	default:
		if base = os.Getenv("XDG_DATA_HOME"); !filepath.IsAbs(base) {
			base, err = os.UserHomeDir()
			base = filepath.Join(base, ".local", "share")
		}
	}
	if err != nil {
		return ""
	}
	return filepath.Join(base, "worldnode")
}

var errNoDataDir = node.ErrInvalid.Errorf("there is no data folder to use; name one with --data")

// hasNode reports whether a node has ever been opened on the folder. A folder
// that cannot be looked into counts, so that opening it says what is wrong.
func (c *cli) hasNode() bool {
	_, err := os.Stat(filepath.Join(c.data, "format"))
	return c.data != "" && !errors.Is(err, fs.ErrNotExist)
}

func (c *cli) checkHasNode() error {
	switch {
	case c.data == "":
		return errNoDataDir
	case !c.hasNode():
		return node.ErrNotFound.Errorf("there is no node in %s; check --data, or start one there with `worldnode run`, `host` or `join`", c.data)
	}
	return nil
}

// openNode opens the folder once. Holding its lock proves that any status file in it is stale.
func (c *cli) openNode(opts node.Options) (*node.Node, error) {
	if c.data == "" {
		return nil, errNoDataDir
	}
	opts.Dir, opts.Loopback, opts.Logger = c.data, c.loopback, c.logger()
	n, err := node.Open(opts)
	if err == nil {
		_ = os.Remove(c.statusPath()) // if it stays, it is ignored as it was just now
	}
	return n, err
}

// commandLine returns a command for the person to type, on the same folder.
func (c *cli) commandLine(words ...string) string {
	if c.data != defaultDataDir() {
		words = append(words, "--data", c.data)
	}
	line := "worldnode"
	for _, word := range words {
		line += " " + shellWord(word)
	}
	return line
}

var needsNoQuotes = regexp.MustCompile(`^[\pL\pN_./:@+=,-]+$`)

// shellWord quotes a word, which may be another member's, so that pasting it into a shell runs nothing.
func shellWord(word string) string {
	switch {
	case needsNoQuotes.MatchString(word):
		return word
	case runtime.GOOS == "windows":
		return `"` + strings.NewReplacer(`"`, "?", "$", "?", "`", "?", "%", "?").Replace(word) + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
