package main

import (
	"github.com/spf13/cobra"
)

// reachReport is the answer to node.reach.
type reachReport struct {
	Verdict  string   `json:"verdict"`
	Summary  string   `json:"summary"`
	Findings []string `json:"findings"`
	Advice   []string `json:"advice"`
}

func doctorCommand(env *environment) *cobra.Command {
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say whether friends can reach this node, and what to do if not",
		Long: `Ask the members and relays that this node is connected to, if any, to call it as a
stranger would, and say what came of it. Nobody else is contacted, unless the
internet is on: then it also says whether holes can be punched to this node.

If no node is running on the folder, one runs for as long as this command does,
with the flags given here.`,
		Example: `  worldnode doctor
  worldnode doctor --portmap`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return env.nodes.withNode(cmd.Context(), access{create: true, network: &network}, func(conn *connection) error {
				report, err := call[reachReport](cmd.Context(), conn.Client, "node.reach", params{})
				if err != nil {
					return err
				}
				env.out.json(report)
				env.out.line("Can friends reach this node? %s", report.Summary)
				env.out.bullets("What was found", report.Findings)
				env.out.bullets("What to do", report.Advice)
				return nil
			})
		},
	}
	network.addReach(cmd)
	return cmd
}
