// Release builds what a release publishes: an archive for each platform, the Godot addon and the
// NuGet and Unity packages with their binaries, the npm package, and their checksums. docs/guides/install.md is its manual.
//
// It runs at the top of a checkout. One commit and one version of each tool give the same bytes.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

// release is one run. Its version and time are those that Go gives the first binary.
type release struct {
	out, scratch string
	version      string // without the v
	time         time.Time
	builds       map[string]build // by platform, such as "linux-amd64"
}

func main() {
	out := flag.String("out", "dist", "write to `DIR`, which must be new or empty")
	targets := flag.String("targets", allTargets, "build for these `OS/ARCH`, with commas")
	flag.Parse()
	if err := run(*out, strings.Split(*targets, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(out string, targets []string) (err error) {
	if err := check(out, targets); err != nil {
		return err
	}
	r := &release{builds: map[string]build{}}
	if r.out, err = filepath.Abs(out); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "worldnode-release-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)

	// Nothing is written in the checkout until Go has looked at it for the last time, or it would count as changed.
	for _, target := range targets {
		fmt.Fprintln(os.Stderr, "building", target)
		if err := r.packBinary(target); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	if strings.HasSuffix(r.version, "+dirty") {
		fmt.Fprintln(os.Stderr, "the checkout has changes that are not committed, so these are not for publishing")
	}
	if err := errors.Join(r.packAddon(), r.packClient(), r.packNuGet(), r.packUnity()); err != nil {
		return err
	}
	return r.publish()
}

// check finds what would stop a run after minutes of compiling.
func check(out string, targets []string) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("it takes no arguments, and was given %q; the version is the commit's tag", flag.Arg(0))
	}
	for _, target := range targets {
		if !slices.Contains(strings.Split(allTargets, ","), target) {
			return fmt.Errorf("there is no target %q; choose from %s", target, allTargets)
		}
	}
	if held, _ := os.ReadDir(out); len(held) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or name another with -out", out)
	}
	if _, err := os.Stat(compiler); err != nil {
		return errors.New("the TypeScript compiler is not here; run `npm ci` and then this, both at the top of the checkout")
	}
	if sdks, _ := exec.Command("dotnet", "--list-sdks").Output(); len(sdks) == 0 { // a runtime alone lists none
		return errors.New("the NuGet package needs the .NET SDK; install version 10 or later, and put dotnet on the PATH")
	}
	return nil
}

// staged returns where a finished file waits for publish.
func (r *release) staged(name string) string { return filepath.Join(r.scratch, "done", name) }

// publish copies the finished files out, with their checksums as sha256sum writes them.
func (r *release) publish() error {
	done, err := readFolder(r.staged(""))
	if err != nil {
		return err
	}
	var sums []byte
	for _, f := range done {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	for _, f := range append(done, file{name: "SHA256SUMS", data: sums}) {
		if err := write(filepath.Join(r.out, f.name), f.data); err != nil {
			return err
		}
		fmt.Printf("%9d  %s\n", len(f.data), f.name)
	}
	return nil
}

func write(path string, data []byte) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
}

// output runs a program with more in its environment, and returns what it printed.
func output(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, out)
	}
	return string(out), nil
}
