package main

import "github.com/spf13/cobra"

func (c *cli) verifyCommand() *cobra.Command {
	return &cobra.Command{Use: "verify", Example: "  worldnode verify"}
}
