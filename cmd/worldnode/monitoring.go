package main

import (
	"errors"
	"log/slog"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/monitor"
	"github.com/worldnode/worldnode/cmd/worldnode/internal/systemd"
)

// monitorFlags say how a running node is watched.
type monitorFlags struct{ monitor.Options }

func (f *monitorFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Addr, "metrics", "", "serve /metrics and /healthz on `HOST:PORT`; port 0 is any that is free")
	flags.BoolVar(&f.AllowRemote, "allow-remote-metrics", false, "let --metrics be read from other machines, with no token")
	flags.BoolVar(&f.Profiles, "pprof", false, "serve /debug/pprof at --metrics too, to this machine only")
}

func startMonitor(stderr *diagnostics, cmd *cobra.Command, f monitorFlags) (*monitor.Server, error) {
	if f.Addr == "" && f.Profiles {
		return nil, usageError{errors.New("--pprof needs an address, such as --metrics 127.0.0.1:9410"), cmd.CommandPath()}
	}
	v := buildVersion()
	f.Log, f.Build = stderr.logger(), map[string]string{
		"version": v.Version, "commit": v.Commit, "go": v.Go, "protocol": strconv.Itoa(v.Protocol), "data_format": strconv.Itoa(v.DataFormat),
	}
	return monitor.Start(f.Options)
}

// lifecycleLog tells the operator, and systemd, how far a host has got. A game's
// node has neither, so it logs its steps only for debugging.
type lifecycleLog struct {
	log  *slog.Logger
	host bool
}

// record logs a step, and gives systemd the state unless that is "".
func (m lifecycleLog) record(state, msg string, args ...any) {
	if !m.host {
		m.log.Debug(msg, args...)
		return
	}
	m.log.Info(msg, args...)
	if state == "" {
		return
	}
	if err := systemd.Notify(state); err != nil {
		m.log.Warn("systemd was not told", "state", state, "err", err)
	}
}
