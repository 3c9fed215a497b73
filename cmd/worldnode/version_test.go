package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheCommitIsFoundHoweverItWasBuilt(t *testing.T) {
	for version, commit := range map[string]string{
		"v0.0.0-20260102030405-0123456789ab":         "0123456789ab",
		"v0.1.1-0.20260102030405-0123456789ab+dirty": "0123456789ab",
		"v0.1.0": "",
	} {
		build := &debug.BuildInfo{Main: debug.Module{Version: version}}
		equal(t, version, commitOf(build), commit)
		build.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: "whole"}}
		equal(t, version+" in a checkout", commitOf(build), "whole")
	}
}

func TestVersionGivesTheFormatsAsTheirPackagesDo(t *testing.T) {
	for format, where := range map[string][2]string{
		"peer": {"replicate/internal/wire", `\tVersion += `}, "commit": {"state", `commitFormat += `}, "chunk": {"state/chunk", `\tversion += `},
		"entry": {"roles", `entryFormat += `}, "invite": {"roles", `ticketPrefix += "wn`}, "identity": {"roles", `\\nworldnode-secret-`},
		"save": {"node/internal/save", `const [fF]ormat = `}, "collision": {"state/collision", `const [vV]ersion = `}, "relay": {"node/internal/relay", `\tformat += `},
	} {
		var found []string
		must(filepath.WalkDir("../../"+where[0], func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for _, match := range regexp.MustCompile(where[1]+`(\d+)`).FindAllStringSubmatch(readFile(t, path), -1) {
					found = append(found, match[1])
				}
			}
			return err
		}))
		equal(t, format, fmt.Sprint(buildVersion().Formats[format]), strings.Join(found, " and "))
	}
}
