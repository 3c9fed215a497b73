package main

import (
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/sidecar"
)

type versionInfo struct {
	Version    string `json:"version"`
	Commit     string `json:"commit,omitempty"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
	Protocol   int    `json:"protocol"`
	DataFormat int    `json:"data_format"`
	// Formats has the other versions of docs/reference/compatibility.md. Their packages keep them private, and a test holds the two equal.
	Formats map[string]int `json:"formats"`
}

func buildVersion() versionInfo {
	v := versionInfo{
		Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Protocol: sidecar.Protocol, DataFormat: node.DataFormat,
		Formats: map[string]int{"peer": 2, "commit": 2, "entry": 1, "invite": 1, "identity": 1, "save": 2, "chunk": 1, "collision": 1, "relay": 1},
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		v.Version, v.Commit = build.Main.Version, commitOf(build)
	}
	return v
}

var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})(\+|$)`)

// commitOf returns "" for a module that was installed by its tag, since Go then records only that.
func commitOf(build *debug.BuildInfo) string {
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	if found := pseudoVersion.FindStringSubmatch(build.Main.Version); found != nil {
		return found[1]
	}
	return ""
}

func (v versionInfo) formats() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(v.Formats)) {
		parts = append(parts, fmt.Sprint(name, " ", v.Formats[name]))
	}
	return strings.Join(parts, ", ")
}

func versionCommand(env *environment) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the build, its protocol and its formats",
		Example: `  worldnode version --json`,
		Args:    argCount(0, 0),
		Run: func(*cobra.Command, []string) {
			v := buildVersion()
			env.out.json(v)
			rows := [][]string{{"worldnode", v.Version}}
			if v.Commit != "" {
				rows = append(rows, []string{"commit", v.Commit})
			}
			env.out.table(append(rows,
				[]string{"built with", v.Go + " for " + v.Platform},
				[]string{"protocol", strconv.Itoa(v.Protocol)},
				[]string{"data format", strconv.Itoa(v.DataFormat)},
				[]string{"formats", v.formats()})...)
		},
	}
}
