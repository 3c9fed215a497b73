package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// roomSettings is the answer to room.settings.
type roomSettings struct {
	Room          string   `json:"room"`
	Name          string   `json:"name"`
	AuthorityRole string   `json:"authority_role"`
	Relays        []string `json:"relays"`
	Failover      string   `json:"failover"`
	FailoverHost  string   `json:"failover_host,omitempty"`
	MemberQuota   int64    `json:"member_quota"`
}

func settingsCommand(env *environment) *cobra.Command {
	var f moderateFlags
	var name, roleName, failover, failoverHost string
	var relays []string
	var quota byteSize
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show or change a room's name, authority role, failover, quota and relays",
		Long: `Show a room's settings, after changing those that are given. The authority role
is the lowest that may write on the route table's authority rows.

With --failover host, only one host decides claims, conditional batches and adds
with a bound, and those fail while it is away. With any, another member takes over.

The member quota is what each member below mod may store, blobs included.

A change needs an admin, and syncs first with the members in reach: if no node is
running on the folder, one runs for as long as this command does.`,
		Example: `  worldnode room settings
  worldnode room settings --room Castle --rename Keep --authority-role mod
  worldnode room settings --failover host
  worldnode room settings --member-quota 4GiB`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, p, need := cmd.Context(), params{}, access{}
			if cmd.Flags().Changed("rename") {
				if err := checkRoomName(name); err != nil {
					return err
				}
				p["name"], need.network = strings.TrimSpace(name), &f.network
			}
			if cmd.Flags().Changed("authority-role") {
				role, err := routes.ParseRole(roleName)
				if err != nil {
					return node.ErrInvalid.Errorf("--authority-role: %w", err)
				}
				p["authority_role"], need.network = role.String(), &f.network
			}
			if cmd.Flags().Changed("relays") {
				relays = slices.DeleteFunc(relays, func(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "none") })
				if _, err := roles.ParsePasses(relays); err != nil {
					return fmt.Errorf("--relays: %w", err)
				}
				p["relays"], need.network = relays, &f.network
			}
			if cmd.Flags().Changed("failover") {
				if failover = strings.ToLower(failover); failover != string(node.FailoverAny) && failover != string(node.FailoverHost) {
					return node.ErrInvalid.Errorf("--failover must be any or host, not %q", failover)
				}
				p["failover"], need.network = failover, &f.network
			}
			if cmd.Flags().Changed("member-quota") {
				if err := roles.CheckMemberQuota(int64(quota)); err != nil {
					return fmt.Errorf("--member-quota: %w", err)
				}
				p["member_quota"], need.network = int64(quota), &f.network
			}
			if failoverHost != "" {
				p["host"], need.network = failoverHost, &f.network
			}
			return env.nodes.withRoom(ctx, need, f.room, func(conn *connection, room remote.RoomStatus) error {
				if p["name"] != nil {
					if err := conn.checkNameIsFree(ctx, strings.TrimSpace(name), room.Room); err != nil {
						return err
					}
				}
				p["room"] = room.Room
				settings, err := call[roomSettings](ctx, conn.Client, "room.settings", p)
				settings.Room = room.Room
				if err != nil {
					return err
				}
				who, err := conn.roster(ctx, room.Room)
				if err != nil {
					return err
				}
				env.out.json(settings)
				rows := [][]string{
					{"room", settings.Room}, {"name", settings.Name}, {"authority role", settings.AuthorityRole},
					{"failover", describeFailover(settings.FailoverHost, who)}, {"member quota", describeQuota(settings.MemberQuota)},
				}
				env.out.table(append(rows, labelled("relays", settings.Relays)...)...)
				switch {
				case p["authority_role"] != nil:
					return noteIfAlone(ctx, env, conn, room.Room, setAsideWarning(env.folder, room.Room, "a member"))
				case need.network != nil:
					return noteIfAlone(ctx, env, conn, room.Room, "")
				}
				return nil
			})
		},
	}
	addRoomFlag(env.complete, cmd, &f.room)
	f.network.addListen(cmd)
	cmd.Flags().StringVar(&name, "rename", "", "give the room this `NAME`")
	cmd.Flags().StringVar(&roleName, "authority-role", "", "set the authority `ROLE`: peer, mod or admin")
	cmd.Flags().StringSliceVar(&relays, "relays", nil, "have every member use the standalone relays of these `PASSES`, with commas between, or none")
	cmd.Flags().StringVar(&failover, "failover", "", "say `WHO` may make the room's decisions: any or host")
	cmd.Flags().StringVar(&failoverHost, "failover-host", "", "bind decisions to this `MEMBER`, if the room has several hosts")
	cmd.Flags().Var(&quota, "member-quota", "let each member below mod store this much, such as 500MB or 4GiB, or 0 for no limit")
	completeWith(cmd, "failover", "any", "host")
	completeWith(cmd, "relays", "none")
	completeWith(cmd, "authority-role", "peer", "mod", "admin")
	return cmd
}

func describeFailover(host string, who roster) string {
	switch {
	case host == "":
		return "any"
	case who.byID[host].Role == "banned":
		return "host, " + who.describe(host) + ", who is banned: nobody can decide until an admin changes this setting"
	}
	return "host, " + who.describe(host)
}

func describeQuota(bytes int64) string {
	if bytes == 0 {
		return "no limit"
	}
	return (*byteSize)(&bytes).String()
}
