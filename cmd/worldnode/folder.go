package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/state/pause"
)

// dataFolder is the folder that --data names, and how a node is opened on it.
type dataFolder struct {
	path     string
	loopback bool
	stderr   *diagnostics
}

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
func (f *dataFolder) hasNode() bool {
	_, err := os.Stat(filepath.Join(f.path, "format"))
	return f.path != "" && !errors.Is(err, fs.ErrNotExist)
}

func (f *dataFolder) checkHasNode() error {
	switch {
	case f.path == "":
		return errNoDataDir
	case !f.hasNode():
		return node.ErrNotFound.Errorf("there is no node in %s; check --data, or start one there with `worldnode run`, `host` or `join`", f.path)
	}
	return nil
}

// open opens the folder once. Holding its lock proves that any status file in it is stale.
func (f *dataFolder) open(opts node.Options) (*node.Node, error) {
	if f.path == "" {
		return nil, errNoDataDir
	}
	opts.Dir, opts.Loopback, opts.Logger = f.path, f.loopback, f.stderr.logger()
	n, err := node.Open(opts)
	if err == nil {
		_ = os.Remove(f.statusPath()) // if it stays, it is ignored as it was just now
	}
	return n, err
}

// commandLine returns a command for the person to type, on the same folder.
func (f *dataFolder) commandLine(words ...string) string {
	if f.path != defaultDataDir() {
		words = append(words, "--data", f.path)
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

// checkNetwork finds what is wrong with the flags before a folder is touched.
func (f *dataFolder) checkNetwork(network networkFlags) error {
	opts := node.Options{Loopback: f.loopback}
	network.applyTo(&opts)
	return opts.Check()
}

// statusPath is where other commands look for the running node.
func (f *dataFolder) statusPath() string { return filepath.Join(f.path, "status.json") }

// openWhenFree waits a moment for a command or a node that is about to let go of the folder.
func (f *dataFolder) openWhenFree(ctx context.Context, opts node.Options) (*node.Node, error) {
	for began := time.Now(); ; {
		n, err := f.open(opts)
		if !errors.Is(err, node.ErrFolderInUse) {
			return n, err
		}
		timeout := waitForCommand
		if _, statusErr := readStatus(f.statusPath()); statusErr == nil {
			timeout = waitForNode
		}
		if time.Since(began) > timeout {
			return nil, err
		}
		if err := pause.For(ctx, lockRetry); err != nil {
			return nil, err
		}
	}
}
