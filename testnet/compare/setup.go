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

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}
