package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/hosting"
	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

const firstRoomName = "World"

type hostFlags struct {
	serviceFlags
	rooms, invites, maps []string
	routes, exec         string
	saves                schedule
}

func hostCommand(env *environment) *cobra.Command {
	var f hostFlags
	cmd := &cobra.Command{
		Use:   "host",
		Short: "Keep rooms online, with no game",
		Long: `Serve every room in the data folder until stopped.

--room opens the room of exactly that name, or creates it and prints an invite
that lasts 7 days. With neither --room nor --join, a folder that has no room but
Home gets one called "` + firstRoomName + `".`,
		Example: `  worldnode host --room Castle --routes routes.toml
  worldnode host --room Castle --room Arena --listen /ip4/0.0.0.0/tcp/4001
  worldnode host --room Castle --guests 127.0.0.1:4200
  worldnode host --join wn1… --map default --map cave`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runHost(env, cmd, f) },
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.rooms, "room", nil, "open or create the room called `NAME`; repeatable")
	flags.StringArrayVar(&f.invites, "join", nil, "join the room of this `INVITE`; repeatable")
	flags.StringVar(&f.routes, "routes", "", "the route table for a room that is created, a TOML `FILE`")
	flags.StringArrayVar(&f.maps, "map", nil, "load the map `ID` at the start, and stay in it; repeatable")
	flags.StringVar(&f.exec, "exec", "", "run the shell `COMMAND` beside the host, for the game's logic, and start it again whenever it ends")
	f.saves.add(cmd)
	f.guests.add(cmd)
	must(cmd.RegisterFlagCompletionFunc("room", env.complete.rooms))
	must(cmd.MarkFlagFilename("routes", "toml"))
	return cmd
}

func runHost(env *environment, cmd *cobra.Command, f hostFlags) error {
	if err := f.saves.check(cmd); err != nil {
		return err
	}
	table, err := readTable(cmd.Context(), f.routes)
	for _, name := range f.rooms {
		err = errors.Join(err, checkRoomName(name))
	}
	for _, invite := range f.invites {
		err = errors.Join(err, checkInvite(env.folder, invite))
	}
	f.maps = slices.Compact(slices.Sorted(slices.Values(f.maps)))
	for _, id := range f.maps {
		err = errors.Join(err, roles.CheckMap(id))
	}
	if err = errors.Join(err, hosting.CheckKeepers(len(f.rooms)+len(f.invites), len(f.maps))); err != nil {
		return err
	}

	f.node.Dedicated = true
	keepers := hosting.Keepers{Log: env.stderr.logger()}
	defer keepers.Wait()
	return serve(env, cmd, f.serviceFlags, func(ctx context.Context, n *node.Node, status *ready) error {
		hosted, err := openHosted(ctx, env.stderr, n, f, table)
		if err != nil {
			return err
		}
		// Joining by id makes it the room last used, which other commands default to.
		if _, err := n.Join(ctx, hosted[0].Room); err != nil {
			return err
		}
		if err := keepers.Start(ctx, n, hosted, f.maps); err != nil {
			return err
		}
		hosting.AwaitContent(ctx, hosted, f.maps, env.stderr.logger())
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for i := range hosted {
			h := &hosted[i]
			h.RoutesDiffer = table != nil && !table.Equal(h.Held.Routes())
			if h.RoutesDiffer {
				env.stderr.note("Warning: the room %q keeps its own route table, which differs from %s; --routes is only for a room that is being created. To change the room's: %s",
					h.Name, inputName(f.routes), env.folder.commandLine("routes", "set", f.routes, "--room", h.Room))
			}
			printHosted(env, n, *h)
		}
		status.Rooms = hosted
		status.repeatFirstRoom()
		status.follow = func(changed func()) {
			var beside sync.WaitGroup
			defer beside.Wait()
			if strings.TrimSpace(f.exec) != "" {
				beside.Go(func() { hosting.RunProgram(ctx, n, hosted[0].Held, env.folder.path, f.exec, env.stderr.logger()) })
			}
			beside.Go(func() {
				hosting.Autosave(ctx, n, time.Duration(f.saves.every)*time.Second, f.saves.keep, env.stderr.logger())
			})
			hosting.Follow(ctx, hosted, f.maps, env.stderr.logger(), func(h *hosting.Room, before hosting.Content) {
				if h.Content != before {
					env.stderr.logger().Info("a room's content has changed", "room", h.Room, "room_name", h.Name, "content", describeContent(h.Content))
				}
				changed()
			})
		}
		return nil
	})
}

// openHosted returns at least one room: those of --room, then those of --join.
// It creates rooms last, so that a failure leaves none whose invite was never shown.
func openHosted(ctx context.Context, stderr *diagnostics, n *node.Node, f hostFlags, table *routes.Table) (hosted []hosting.Room, err error) {
	var others []*node.Room
	if len(f.rooms)+len(f.invites) == 0 {
		if others = hosting.SharedRooms(n); len(others) == 0 {
			f.rooms = []string{firstRoomName}
		}
	}
	for _, name := range f.rooms {
		if _, err := roomNamed(n, name); err != nil {
			return nil, err
		}
	}
	for _, invite := range f.invites {
		room, err := joinRoom(ctx, stderr, n, invite)
		if err != nil {
			return nil, err
		}
		others = append(others, room)
	}

	add := func(room *node.Room, invite hosting.Invitation) {
		if !slices.ContainsFunc(hosted, func(h hosting.Room) bool { return h.Held == room }) {
			hosted = append(hosted, hosting.Room{Room: room.ID(), Name: room.Name(), Invitation: invite, Held: room})
		}
	}
	for _, name := range f.rooms {
		var invite hosting.Invitation
		room, err := roomNamed(n, name)
		if err == nil && room == nil {
			if room, err = n.CreateRoom(name, node.RoomOptions{Routes: table}); err == nil {
				invite, err = hosting.Invite(ctx, n, room)
			}
		}
		if err != nil {
			return nil, err
		}
		add(room, invite)
	}
	for _, room := range others {
		add(room, hosting.Invitation{})
	}
	return hosted, nil
}

// roomNamed returns the room with exactly that name or id, or nil.
func roomNamed(n *node.Node, name string) (*node.Room, error) {
	name = strings.TrimSpace(name)
	rooms := slices.DeleteFunc(hosting.SharedRooms(n), func(r *node.Room) bool { return r.Name() != name && r.ID() != name })
	switch _, notID := roles.ParseID(name); {
	case len(rooms) == 1:
		return rooms[0], nil
	case len(rooms) > 1:
		return nil, node.ErrInvalid.Errorf("%d rooms are called %q; give --room an id, such as %s or %s", len(rooms), name, rooms[0].ID(), rooms[1].ID())
	case notID == nil:
		return nil, node.ErrNotFound.Errorf("this folder hosts no room with the id %s; join it with --join", name)
	}
	return nil, nil
}

func printHosted(env *environment, n *node.Node, h hosting.Room) {
	ref := h.Name
	if found, _ := n.Room(ref); found != h.Held {
		ref = h.Room
	}
	switch role := h.Held.Status().Role; {
	case h.Invite != "":
		env.out.line("Created the room %q. Anyone who has this invite can join it %s:", h.Name, defaultInviteLifetime.describe(h.Expires))
		env.out.line("")
		env.out.line("%s", h.Invite)
		env.out.line("")
		if h.Advice != "" {
			env.out.line("%s", h.Advice)
		}
		env.out.line("For another invite: %s", env.folder.commandLine("invite", "--room", ref))
	case role >= routes.Mod:
		env.out.line("Hosting the room %q. For an invite: %s", h.Name, env.folder.commandLine("invite", "--room", ref))
	default:
		env.out.line("Hosting the room %q as %s. For an invite, ask one of its mods.", h.Name, role)
	}
	env.out.line("")
	env.out.line("Its content: %s.", describeContent(h.Content))
}

func describeContent(c hosting.Content) string {
	if c.Content == hosting.Fallback {
		return "no chunks yet; a map that has none gets a flat floor"
	}
	return count(c.ChunksLoaded, "chunk") + " around the spawn, with " + count(c.CollisionShapes, "collision shape")
}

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
