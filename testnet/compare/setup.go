package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// setUp makes the folders and builds the programs that the chosen rows need.
func (s *settings) setUp(ctx context.Context) error {
	if s.cache == "" {
		s.cache = filepath.Join(s.scratch, "cache")
	}
	for _, dir := range []string{s.cache, s.profiles} {
		if dir != "" {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
		}
	}
	here, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/worldnode/worldnode/testnet/compare"))
	if err != nil {
		return fmt.Errorf("%w\nfrom the repository's root, run: go -C testnet/compare run . [FLAGS]", err)
	}
	s.autobaseScript, s.colyseusScript = filepath.Join(here, autobase, "replica.js"), filepath.Join(here, colyseus, "server.js")
	for _, system := range []string{autobase, colyseus} {
		if s.needs(system) {
			if err := s.installPackages(ctx, filepath.Join(here, system)); err != nil {
				return err
			}
		}
	}
	if s.needs(nats) {
		if s.natsServer, err = s.build(ctx, here, "github.com/nats-io/nats-server/v2", "nats-server"); err != nil {
			return err
		}
	}
	if s.needs(worldnode) && s.binary == "" {
		// In the product's module, so that it has the product's versions of its libraries.
		s.binary, err = s.build(ctx, filepath.Join(here, "..", ".."), "./cmd/worldnode", "worldnode")
	}
	return err
}

func (s *settings) build(ctx context.Context, module, pkg, name string) (string, error) {
	log.Println("building", name)
	path := filepath.Join(s.scratch, name)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	_, err := output(exec.CommandContext(ctx, "go", "-C", module, "build", "-o", path, pkg))
	return path, err
}

// installPackages runs npm ci, unless what is installed is newer than the lock file.
func (s *settings) installPackages(ctx context.Context, dir string) error {
	const advice = "Autobase and Colyseus need Node 22 or later: name one with -node, or leave them out with -systems worldnode,nats.\n" +
		"One way to get it is: micromamba create -y -p DIR -c conda-forge nodejs=22, and then -node DIR/bin/node"
	version, err := output(exec.CommandContext(ctx, s.node, "--version"))
	if err != nil {
		return fmt.Errorf("%w\n%s", err, advice)
	}
	var major int
	if _, err := fmt.Sscanf(version, "v%d", &major); err != nil || major < 22 {
		return fmt.Errorf("%s is version %.40s. %s", s.node, version, advice)
	}
	lock, err := os.Stat(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return err
	}
	if installed, err := os.Stat(filepath.Join(dir, "node_modules", ".package-lock.json")); err == nil && !installed.ModTime().Before(lock.ModTime()) {
		return nil
	}
	log.Println("installing", filepath.Base(dir))
	npm, err := exec.LookPath(filepath.Join(filepath.Dir(s.node), "npm"))
	if err != nil {
		npm = "npm"
	}
	install := exec.CommandContext(ctx, npm, "ci", "--no-audit", "--no-fund")
	install.Dir = dir
	_, err = output(install)
	return err
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}
