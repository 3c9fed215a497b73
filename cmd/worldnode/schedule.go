package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// schedule is a host's --save-every and --save-keep.
type schedule struct {
	every lifetime
	keep  int
}

func (s *schedule) add(cmd *cobra.Command) {
	cmd.Flags().Var(&s.every, "save-every", "save each room that has changed this often, such as 30m or 1d")
	cmd.Flags().IntVar(&s.keep, "save-keep", 10, "keep each room's last `N` scheduled saves")
}

func (s schedule) check(cmd *cobra.Command) error {
	switch {
	case s.keep < 1:
		return usageError{errors.New("--save-keep must be 1 or more"), cmd.CommandPath()}
	case s.every == 0 && cmd.Flags().Changed("save-keep"):
		return usageError{errors.New("--save-keep needs a schedule, such as --save-every 1h"), cmd.CommandPath()}
	}
	return nil
}
