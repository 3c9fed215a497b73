package main

import (
	"runtime"
	"runtime/debug"
	"strconv"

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
}

func buildVersion() versionInfo {
	v := versionInfo{
		Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Protocol: sidecar.Protocol, DataFormat: node.DataFormat,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		if build.Main.Version != "" {
			v.Version = build.Main.Version
		}
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the build, its protocol and its data format",
		Example: `  worldnode version --json`,
		Args:    takes(0, 0),
		Run: func(*cobra.Command, []string) {
			v := buildVersion()
			if c.json {
				c.out.json(v)
				return
			}
			rows := [][]string{{"worldnode", v.Version}}
			if v.Commit != "" {
				rows = append(rows, []string{"commit", v.Commit})
			}
			c.out.table(append(rows,
				[]string{"built with", v.Go + " for " + v.Platform},
				[]string{"protocol", strconv.Itoa(v.Protocol)},
				[]string{"data format", strconv.Itoa(v.DataFormat)})...)
		},
	}
}
