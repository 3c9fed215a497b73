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

func (c *cli) doctorCommand() *cobra.Command {
	var network networkFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say whether friends can reach this node, and what to do if not",
		Long: `Ask the members and relays that this node is connected to, if any, to call it as a
stranger would, and say what came of it. Nobody else is contacted.

If no node is running on the folder, one runs for as long as this command does,
with the flags given here.`,
		Example: `  worldnode doctor
  worldnode doctor --portmap`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.withNode(cmd.Context(), access{create: true, network: &network}, func(conn *connection) error {
				report, err := call[reachReport](cmd.Context(), conn.Client, "node.reach", params{})
				switch {
				case err != nil:
					return err
				case c.json:
					c.out.json(report)
				default:
					c.out.say("Can friends reach this node? %s", report.Summary)
					c.out.bullets("What was found", report.Findings)
					c.out.bullets("What to do", report.Advice)
				}
				return nil
			})
		},
	}
	network.addReach(cmd)
	return cmd
}

func (o *output) bullets(title string, lines []string) {
	if len(lines) > 0 {
		o.say("")
		o.say("%s:", title)
	}
	for _, line := range lines {
		o.say("  - %s", line)
	}
}
