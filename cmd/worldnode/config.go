package main

import "github.com/spf13/cobra"

// configure gives the flags that were not typed their values.
func (c *cli) configure(cmd *cobra.Command) error { return applyEnvironment(cmd.Flags()) }
