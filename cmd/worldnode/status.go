package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// nodeStatus is the answer to node.status.
type nodeStatus struct {
	Member   string   `json:"member"`
	Name     string   `json:"name"`
	Addrs    []string `json:"addrs"`
	Protocol int      `json:"protocol"`
}

// statusReport is what `status --json` prints: room.status, and the node around it.
type statusReport struct {
	Running    bool     `json:"running"`
	Data       string   `json:"data"`
	API        string   `json:"api,omitempty"`
	Protocol   int      `json:"protocol"`
	Member     string   `json:"member"`
	MemberName string   `json:"member_name"`
	Addrs      []string `json:"addrs"`
	remote.RoomStatus
	Members []memberInfo `json:"members"`
}

func statusCommand(env *environment) *cobra.Command {
	var room string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the node, a room and who is online",
		Example: `  worldnode status
  worldnode status --room Castle --json`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return env.nodes.withNode(cmd.Context(), access{}, func(conn *connection) error {
				report, err := gatherStatus(cmd.Context(), env.folder, conn, room)
				if err != nil {
					return err
				}
				env.out.json(report)
				printStatus(env.out, report)
				return nil
			})
		},
	}
	addRoomFlag(env.complete, cmd, &room)
	return cmd
}

func gatherStatus(ctx context.Context, folder *dataFolder, conn *connection, room string) (r statusReport, err error) {
	self, err := call[nodeStatus](ctx, conn.Client, "node.status", params{})
	if err != nil {
		return r, err
	}
	r = statusReport{
		Running: conn.ownNode == nil, Data: folder.path, Protocol: self.Protocol,
		Member: self.Member, MemberName: self.Name, Addrs: append([]string{}, self.Addrs...),
	}
	if r.Running {
		r.API = conn.info.API
	}
	if r.RoomStatus, err = conn.status(ctx, room); err != nil {
		return r, err
	}
	r.Members, err = conn.members(ctx, r.Room)
	return r, err
}

func printStatus(out *output, r statusReport) {
	running := "not running"
	if r.Running {
		running = "running, at " + r.API
	}
	rows := [][]string{{"node", running}, {"member", describeMember(r.Member, r.MemberName)}, {"data", r.Data}}
	rows = append(rows, labelled("listening", r.Addrs)...)

	content := count(r.Commits, "commit")
	if r.Joining {
		content = "still arriving: " + describeProgress(r.RoomStatus)
	}
	rows = append(rows, []string{""},
		[]string{"room", fmt.Sprintf("%s %q", r.Room, r.Name)}, []string{"role", r.Role},
		[]string{"content", content}, []string{"digest", r.Digest})
	if r.Running {
		rows = append(rows, []string{"authority", cmp.Or(r.RoomAuthority, "none")})
	}
	if r.FailoverHost != "" {
		rows = append(rows, []string{"failover", describeFailover(r.FailoverHost, newRoster(r.Members))})
	}
	if r.Problem != "" {
		rows = append(rows, []string{"problem", r.Problem})
	}

	var online []string
	for _, m := range r.Members {
		if m.Online {
			online = append(online, describeMember(m.Member, m.Name)+", "+m.Role)
		}
	}
	rows = append(rows, []string{"members", fmt.Sprintf("%d, with %d online", len(r.Members), len(online))})
	out.table(append(rows, labelled("online", online)...)...)
}

// describeMember puts the id first, because anyone can choose any name.
func describeMember(id, name string) string {
	if name == "" {
		return id
	}
	return fmt.Sprintf("%s %q", id, name)
}

// labelled returns a row for each value, with the label on the first.
func labelled(label string, values []string) (rows [][]string) {
	for _, v := range values {
		rows, label = append(rows, []string{label, v}), ""
	}
	return rows
}
