package testnet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// guest is a game that plays through a host.
type guest struct {
	*game
	*node.Guest
	id string
}

// admit brings a new guest in through a host, by an invite of the room's owner.
func admit(t *testing.T, net *harness.Net, host *harness.Peer, name string) guest {
	t.Helper()
	invite := net.Peers[0].Invite("peer")
	var admitted *node.Guest
	harness.Eventually(t, func() (err error) { // the host may have yet to hear of the invite
		admitted, err = host.Node().AdmitGuest(t.Context(), invite, name)
		return err
	})
	return playAs(t, admitted)
}

func playAs(t *testing.T, as *node.Guest) guest {
	t.Helper()
	g := gameOn(t, must(as.NewView(node.ViewOptions{})))
	must(g.Watch(t.Context(), ""))
	g.enterRoom(must(as.Room()))
	return guest{g, as, as.ID()}
}

// simulatedBy waits until the game has last been told that a member simulates a scope.
func (g *game) simulatedBy(scope, member string) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		told := g.told(scope)
		return errUnless(len(told) > 0 && told[len(told)-1].Simulator == member, fmt.Sprintf("the leaders of %q have been %v; want the simulator %s", scope, told, member))
	})
}

func (g *game) positionOf(want func(event.Event) bool) int {
	return slices.IndexFunc(g.history(), want)
}

func (g *game) losses() (lost []string) {
	g.ok(g.Drain(g.t.Context()))
	for _, e := range g.history() {
		if o, is := e.(event.Overwritten); is {
			lost = append(lost, o.Key+"="+o.Value.String())
		}
	}
	return lost
}

func TestAGuestIsAMemberLikeAnyOtherOnEveryNode(t *testing.T) {
	net := share(t, 3, "")
	p := net.Peers
	ana, onHost := play(t, net, p[0]), play(t, net, p[1])
	gil, hal, ivy := admit(t, net, p[1], "Gil"), admit(t, net, p[1], "Hal"), admit(t, net, p[2], "Ivy")
	others := []*game{ana, onHost, hal.game, ivy.game}

	pos := "player:pos:" + gil.id
	gil.set(pos, []int{1, 2, 3})
	gil.set("state:door", "open")
	gil.set("world:creatures:pos:cat", 1) // which is kept
	must(gil.claim("sword"))
	for _, g := range others {
		wantEqual(t, "the writer of a realtime key", g.sees(pos, "[1,2,3]").Writer, gil.id)
		wantEqual(t, "the writer of a durable key", g.sees("state:door", `"open"`).Writer, gil.id)
		g.knows(node.Claim{Name: "sword", Holder: gil.id})
		held, err := g.claim("sword")
		wantReason(t, err, node.ErrTaken)
		wantEqual(t, "the holder that a loser is told", held.Holder, gil.id)
	}
	wantEqual(t, "the member", must(roomOf(t, net, p[0]).Member("gil")), node.Member{ID: gil.id, Name: "Gil", Role: routes.Peer, Online: true, GuestOf: p[1].ID})
	wantEqual(t, "being a peer of the owner", slices.Contains(roomOf(t, net, p[0]).Status().Peers, gil.id), true)
	for i := range 50 { // in motion, as updates
		gil.set(pos, []int{i, 0, 0})
		time.Sleep(5 * time.Millisecond)
	}
	wantEqual(t, "the writer of a key at rest", ivy.sees(pos, "[49,0,0]").Writer, gil.id)

	// It has its own rights, and none of its host's or its neighbours'.
	wantReason(t, errOf(hal.Set(t.Context(), pos, 0)), node.ErrForbidden)
	wantReason(t, errOf(gil.Set(t.Context(), "player:pos:"+p[1].ID, 0)), node.ErrForbidden)
	wantEqual(t, "a neighbour's release", hal.release("sword"), false)

	gil.Close()
	for _, g := range others {
		g.hears(event.PeerLeft{Member: gil.id})
		erased := g.positionOf(func(e event.Event) bool {
			changed, _ := e.(event.Changed)
			return slices.ContainsFunc(changed.Changes, func(c event.Entry) bool { return c.Key == pos && c.Value == nil })
		})
		if left := g.positionOf(func(e event.Event) bool { _, is := e.(event.PeerLeft); return is }); erased < 0 || erased > left {
			t.Errorf("its key was erased by event %d, and it left by event %d", erased, left)
		}
		g.knows()
		g.sees("world:creatures:pos:cat", "1")
	}

	// A guest goes with its host, and is the same member once that is back.
	credential := hal.Credential()
	hal.set("player:pos:"+hal.id, 7)
	ana.sees("player:pos:"+hal.id, "7")
	p[1].Restart()
	ana.hears(event.PeerLeft{Member: hal.id})
	ana.sees("player:pos:"+hal.id, absent)
	back := playAs(t, must(p[1].Node().Guest(credential)))
	wantEqual(t, "the member", back.id, hal.id)
	back.set("state:door", "shut")
	wantEqual(t, "the writer", ana.sees("state:door", `"shut"`).Writer, hal.id)
	wantReason(t, errOf(p[2].Node().Guest(credential)), node.ErrUnauthorized)
}

func TestMessagesGoToAndFromGuestsAlone(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	ana, onHost := play(t, net, p[0]), play(t, net, p[1])
	gil, hal, ivy := admit(t, net, p[1], ""), admit(t, net, p[1], ""), admit(t, net, p[0], "")
	games, ids := []*game{ana, onHost, gil.game, hal.game, ivy.game}, []string{p[0].ID, p[1].ID, gil.id, hal.id, ivy.id}
	for _, host := range p {
		harness.Eventually(t, func() error { return errUnless(len(roomOf(t, net, host).Status().Peers) == 4, "not all are online") })
	}
	receivers := func(name, from string) (got string) {
		for i, g := range games {
			if slices.ContainsFunc(g.messages(), func(m event.Message) bool { return m.Name == name && m.From == from }) {
				got += fmt.Sprint(i)
			}
		}
		return got
	}
	for from, sender := range games {
		for to, id := range ids {
			name := fmt.Sprint(from, ">", to)
			wantEqual(t, "the receipts of "+name, must(sender.send(node.Outgoing{To: id, Name: name})), 1)
			wantEqual(t, "who got "+name, receivers(name, ids[from]), fmt.Sprint(to))
			harness.Eventually(t, func() error {
				check(sender.SendUnreliable(t.Context(), node.Outgoing{To: id, Name: "?" + name}))
				return errUnless(receivers("?"+name, ids[from]) == fmt.Sprint(to), "the unreliable "+name+" is not where it belongs")
			})
		}
	}
	wantEqual(t, "the receipts of the room", must(gil.send(node.Outgoing{To: node.ToRoom, Name: "all"})), 4)
	wantEqual(t, "who got it", receivers("all", gil.id), "0134")

	// A request follows its sender's writes, and only whoever was asked can answer it.
	ivy.set("state:price", 3)
	reply := ivy.Request(t.Context(), node.Outgoing{To: gil.id, Name: "buy"})
	var asked event.Message
	harness.Eventually(t, func() error {
		all := gil.messages()
		asked = all[len(all)-1]
		return errUnless(asked.Name == "buy", "the request has not come")
	})
	gil.has("state:price", "3")
	wantReason(t, hal.Reply(t.Context(), asked.Request, "mine"), node.ErrNotFound)
	check(gil.Reply(t.Context(), asked.Request, "sold"))
	got := must(reply.Wait(t.Context()))
	wantEqual(t, "the reply", got.From+got.Value.String(), gil.id+`"sold"`)
}

func TestAGuestIsTheSimulatorUntilItLeavesOrDeclines(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	tool := gameOn(t, must(p[0].Node().NewView(node.ViewOptions{Tool: true})))
	must(tool.Watch(t.Context(), ""))
	tool.enterRoom(roomOf(t, net, p[0]))
	gil, hal := admit(t, net, p[1], ""), admit(t, net, p[1], "")
	const bot = "world:bots:registry:orc"
	simulates := func(sim, other guest) {
		t.Helper()
		for _, g := range []*game{tool, sim.game, other.game} {
			g.simulatedBy("", sim.id)
			g.simulatedBy("default", sim.id)
		}
		sim.set(bot, sim.id)
		sim.set("player:state:"+other.id, "hit") // which is the other's own key
		wantEqual(t, "the bot's writer", tool.sees(bot, quoted(sim.id)).Writer, sim.id)
		wantReason(t, errOf(other.Set(t.Context(), bot, 0)), node.ErrForbidden)
		wantEqual(t, "the receipts", must(other.send(node.Outgoing{To: node.ToSimulator, Name: sim.id})), 1)
		wantEqual(t, "the simulator's last message", sim.messages()[len(sim.messages())-1].Name, sim.id)
	}
	simulates(gil, hal)
	check(gil.SetGuestWilling(false))
	simulates(hal, gil)
	check(gil.SetGuestWilling(true))
	hal.Close()
	tool.simulatedBy("default", gil.id)

	check(roomOf(t, net, p[0]).SetAuthorityRole(t.Context(), routes.Mod))
	tool.simulatedBy("default", "")
}

func TestGuestsTradeAndCountAsMembersDo(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	games := []*game{play(t, net, p[0]), admit(t, net, p[0], "").game, admit(t, net, p[1], "").game, admit(t, net, p[1], "").game}
	const rounds = 15
	games[0].set("state:stock", 2*rounds)
	var players sync.WaitGroup
	for _, g := range games {
		g.sees("state:stock", fmt.Sprint(2*rounds))
	}
	for _, g := range games {
		players.Go(func() {
			for range rounds {
				must(g.Add(t.Context(), "state:visits", node.Add{Amount: 1}))
				err := g.Batch(t.Context(), node.Write{Key: "state:stock", Add: &node.Add{Amount: -1, Min: new(int64(0))}}, node.Write{Key: "state:sold", Add: &node.Add{Amount: 1}})
				if err != nil && !errors.Is(err, node.ErrOutOfRange) {
					t.Error(err)
				}
			}
		})
	}
	players.Wait()
	for _, g := range games {
		g.sees("state:visits", fmt.Sprint(len(games)*rounds))
		g.sees("state:sold", fmt.Sprint(2*rounds))
		g.sees("state:stock", "0")
	}
	buyer := admit(t, net, p[1], "") // whose admission the authority may have yet to hear of
	check(buyer.BatchIf(t.Context(), []node.Expect{{Key: "state:crown"}}, node.Write{Key: "state:crown", Value: 1}))
	wantReason(t, games[1].BatchIf(t.Context(), []node.Expect{{Key: "state:crown"}}, node.Write{Key: "state:crown", Value: 2}), node.ErrConflict)
	wantEqual(t, "the writer", games[0].sees("state:crown", "1").Writer, buyer.id)
}

func TestAHostWhoseOtherMembersAreGuestsDecidesAtOnceAfterARestart(t *testing.T) {
	net := share(t, 1, "")
	credential := admit(t, net, net.Peers[0], "").Credential()
	admit(t, net, net.Peers[0], "")
	net.Peers[0].Restart()
	g := playAs(t, must(net.Peers[0].Node().Guest(credential)))
	select {
	case <-g.Claim(t.Context(), "sword").Done():
	case <-time.After(10 * time.Second): // a wait for voters lasts 12 s
		t.Fatal("the host is waiting for its guests to vote")
	}
}

func TestAGuestsPrivateValuesAreItsOwn(t *testing.T) {
	net := share(t, 2, privateTable)
	p := net.Peers
	ana, onHost := play(t, net, p[0]), play(t, net, p[1])
	gil, hal := admit(t, net, p[1], ""), admit(t, net, p[1], "")
	net.Settle()
	hand, aim, dealt := "hand:"+gil.id, "aim:"+gil.id, "hand:"+gil.id+":dealt"
	gil.set(hand, hush)
	gil.set(aim, hush)
	ana.set(dealt, hush)
	onHost.set("hand:"+p[1].ID, hush)
	for _, g := range []*game{ana, onHost, hal.game} {
		g.cannotRead(hand)
		g.cannotRead(aim)
	}
	gil.cannotRead("hand:" + p[1].ID)
	for _, key := range []string{hand, aim, dealt} {
		gil.comesToRead(key, quoted(hush))
	}
}

func TestAGuestIsToldOfItsOwnLossesWhenItReturns(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	ana, onHost := play(t, net, p[0]), play(t, net, p[1])
	gil, hal := admit(t, net, p[1], ""), admit(t, net, p[1], "")
	net.Settle()
	net.Partition(group(p[0]))
	gil.set("state:a", "gil's")
	hal.set("state:b", "hal's")
	check(hal.SetCells(t.Context(), "", node.Cell{At: [3]int{1, 1, 1}, Tile: &chunk.Tile{Class: "sand"}}))
	gil.Close()
	time.Sleep(2 * time.Millisecond) // so that the others' writes are the later
	ana.set("state:a", "ana's")
	ana.set("state:b", "ana's")
	check(ana.SetCells(t.Context(), "", node.Cell{At: [3]int{1, 1, 1}, Tile: &chunk.Tile{Class: "rock"}}))
	net.Heal()
	net.Settle()
	harness.Eventually(t, func() error {
		return errUnless(len(hal.losses()) == 2, fmt.Sprint("it has been told of ", hal.losses()))
	})
	p[1].Restart()
	back := playAs(t, must(p[1].Node().Guest(gil.Credential())))
	harness.Eventually(t, func() error {
		return errUnless(slices.Equal(back.losses(), []string{`state:a="gil's"`}), fmt.Sprint("it has been told of ", back.losses()))
	})
	for _, e := range onHost.history() {
		if _, is := e.(event.Overwritten); is {
			t.Errorf("the host's own game was told of %v", e)
		}
	}
}

func TestAGuestIsDemotedBannedAndUndone(t *testing.T) {
	net := share(t, 2, "")
	p, room := net.Peers, roomOf(t, net, net.Peers[0])
	ana := play(t, net, p[0])
	gil, hal := admit(t, net, p[1], "Gil"), admit(t, net, p[1], "Hal")
	ana.set("state:wall", "clean")
	gil.sees("state:wall", `"clean"`)
	gil.set("state:wall", "graffiti")
	hal.set("state:floor", "tiled")
	gil.set("player:pos:"+gil.id, 1)
	must(gil.claim("sword"))
	ana.knows(node.Claim{Name: "sword", Holder: gil.id})
	net.Settle()

	// What it writes before its host has heard of the demotion is set aside, and it alone is told.
	net.Partition(group(p[0]))
	must(room.SetRole(t.Context(), "Gil", routes.ReadOnly))
	gil.set("state:late", 1)
	net.Heal()
	gil.hearsRejected("state:late")
	ana.knows()
	gil.knows()
	wantReason(t, errOf(gil.claim("sword")), node.ErrForbidden)
	wantReason(t, errOf(gil.Set(t.Context(), "state:wall", 0)), node.ErrForbidden)
	wantEqual(t, "the rejections that its neighbour hears", hal.positionOf(func(e event.Event) bool { _, is := e.(event.Rejected); return is }), -1)

	must(room.Ban(t.Context(), "Gil"))
	gil.hears(event.RoleChanged{Member: gil.id, Role: routes.None})
	gil.hears(event.RoomChanging{})
	hal.sees("player:pos:"+gil.id, absent)
	wantReason(t, errOf(p[1].Node().Guest(gil.Credential())), node.ErrBanned)
	wantReason(t, gil.EnterRoom(t.Context(), roomOf(t, net, p[1])), node.ErrBanned)
	wantReason(t, errOf(gil.Set(t.Context(), "state:wall", 0)), node.ErrNoRoom)

	must(room.Undo(t.Context(), "Gil", time.Hour))
	hal.sees("state:wall", `"clean"`)
	hal.has("state:floor", `"tiled"`)
	wantReason(t, errOf(room.Transfer(t.Context(), "Hal")), node.ErrInvalid)

	must(room.Unban(t.Context(), "Gil", routes.None))
	net.Settle()
	playAs(t, must(p[1].Node().Guest(gil.Credential()))).set("state:sorry", true)
}

func TestAGuestHasAQuotaOfItsOwnOnTheOwnersNode(t *testing.T) {
	net := share(t, 2, "")
	p, room := net.Peers, roomOf(t, net, net.Peers[0])
	const quota = 200_000
	check(room.SetMemberQuota(t.Context(), quota))
	gil, hal := admit(t, net, p[0], ""), admit(t, net, p[0], "")
	filler := func(i, size int) []byte { return append(make([]byte, size), fmt.Sprint(i)...) }

	picture := must(gil.PutBlob(bytes.NewReader(filler(0, quota/2))))
	gil.set("state:picture", picture.Link)
	net.Settle()
	content, _, err := roomOf(t, net, p[1]).OpenBlob(t.Context(), picture.Link)
	check(err)
	wantEqual(t, "the blob's size on another node", int64(len(must(io.ReadAll(content)))), picture.Size)
	check(content.Close())
	wantReason(t, errOf(gil.Set(t.Context(), "state:more", filler(1, quota/2))), node.ErrTooLarge)
	wantReason(t, errOf(gil.PutBlob(bytes.NewReader(filler(2, quota/2)))), node.ErrTooLarge)
	hal.set("state:more", filler(1, quota/2))

	for i := range 40 { // blobs that nothing links to
		must(hal.PutBlob(bytes.NewReader(filler(i, quota/4))))
	}
	if used := room.DiskUse(); used > 4*quota {
		t.Errorf("two guests with a quota of %d have made the room take %d bytes", quota, used)
	}
	wantReason(t, errOf(hal.PutChunkIf(t.Context(), "default", chunk.Coord{}, floorAt(1), nil)), node.ErrForbidden)
	must(room.SetRole(t.Context(), hal.id, routes.Mod))
	must(hal.PutChunkIf(t.Context(), "default", chunk.Coord{}, floorAt(1), nil))
	wantEqual(t, "the chunk's writer", gil.get(chunk.Coord{}.Key()).Writer, hal.id)
}

func TestAGuestsRealtimeKeysHaveALimitAndAFocus(t *testing.T) {
	net := share(t, 1, "")
	gil, hal := admit(t, net, net.Peers[0], ""), admit(t, net, net.Peers[0], "")
	for i := range 5 {
		hal.set(fmt.Sprint("player:state:", hal.id, ":", i), make([]byte, 200<<10))
	}
	wantReason(t, errOf(hal.Set(t.Context(), "player:state:"+hal.id, make([]byte, 200<<10))), node.ErrTooLarge)
	gil.set("player:state:"+gil.id, make([]byte, 200<<10))

	check(gil.Drain(t.Context()))
	check(gil.FocusRealtime(t.Context(), [3]float64{}, 10))
	far, near := "player:pos:"+hal.id+":far", "player:pos:"+hal.id+":near"
	const moves = 200
	for i := range moves {
		hal.set(far, []int{1000 + i, 0, 0})
		hal.set(near, []int{i % 5, 0, 0})
	}
	gil.sees(far, fmt.Sprintf("[%d,0,0]", 1000+moves-1))
	if toldFar, toldNear := len(gil.changesTo(far)), len(gil.changesTo(near)); toldFar > moves/4 || toldNear != moves {
		t.Errorf("of %d moves each, it was told of %d far away and %d nearby", moves, toldFar, toldNear)
	}
}

func TestGuestsOutlastTheLossOfAllButTheirHostsIdentity(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	gil := admit(t, net, p[1], "Gil")
	gil.set("state:mine", 1)
	net.Settle()
	backup, wayBack := p[1].Node().ExportIdentity(), must(roomOf(t, net, p[1]).WayBack())
	p[1].Stop()

	dir := t.TempDir()
	must(node.ImportIdentity(dir, backup, node.ImportIdentityOptions{}))
	restored := must(node.Open(node.Options{Dir: dir, Loopback: true}))
	t.Cleanup(func() { check(restored.Close()) })
	must(restored.Join(t.Context(), wayBack))
	wantEqual(t, "the writer", playAs(t, must(restored.Guest(gil.Credential()))).sees("state:mine", "1").Writer, gil.id)
}

func TestNoOtherNodeCanSpeakForAGuest(t *testing.T) {
	net := share(t, 1, "")
	p := net.Peers[0]
	ana, gil := play(t, net, p), admit(t, net, p, "")
	absentee := admit(t, net, p, "")
	absentee.Close()
	r := joinRogue(t, p.Invite("admin"))
	r.awaitSync()
	victims := []roles.Member{must(roles.ParseMember(gil.id)), must(roles.ParseMember(absentee.id))}
	forged := election.State{Run: 1, Claims: []election.Claim{{Name: "own", Ask: 1, Grant: election.Grant{1, 1}}}}
	frame := state.Frame{Seq: 2}
	for i, victim := range victims {
		forged.Guests = append(forged.Guests, election.Stay{Guest: victim, Map: "default", Game: true})
		forged.Claims = append(forged.Claims, election.Claim{Name: fmt.Sprint("loot", i), Ask: uint64(2 + i), Grant: election.Grant{1, 1}, Guest: victim})
		frame.Entries = append(frame.Entries, state.FrameEntry{Key: fmt.Sprint("forged", i), Version: state.NextVersion(time.Now(), 0), Value: []byte{1}, Kept: i > 0, Guest: victim[:]})
	}
	r.mesh.Declare(&forged)
	r.send(func() { r.frames[""], r.out.Posts = frame, append(r.out.Posts, fanout.FramePost("", frame)) })
	r.broadcast("", "honest")
	ana.sees("honest", "1")
	ana.has("forged0", absent)
	ana.has("forged1", absent)
	ana.knows(node.Claim{Name: "own", Holder: r.id.Member().String()})
	wantEqual(t, "the absent guest's being online", must(roomOf(t, net, p).Member(absentee.id)).Online, false)

	answered := make(chan error, 1)
	message := rpc.Message{To: rpc.ToRoom, Value: []byte{1}, FromGuest: victims[0]}
	check(r.mesh.Call(must(roles.ParseMember(p.ID)), rpc.Request{Message: &message}, time.Minute, func(_ rpc.Response, err error) { answered <- err }))
	wantEqual(t, "the refusal", strings.Contains(fmt.Sprint(<-answered), "no guest of the node"), true)
	wantEqual(t, "the messages delivered", len(ana.messages()), 0)
}

func TestAGuestsKeyOpensNoLink(t *testing.T) {
	net := share(t, 2, "")
	p := net.Peers
	gil := admit(t, net, p[1], "")
	net.Settle()
	key := must(roles.ParseIdentity(p[1].Node().ExportIdentity())).Guest(must(roles.ParseCredential(gil.Credential())))
	dir := t.TempDir()
	must(node.ImportIdentity(dir, key.Export(), node.ImportIdentityOptions{}))
	impostor := must(node.Open(node.Options{Dir: dir, Loopback: true}))
	t.Cleanup(func() { check(impostor.Close()) })
	wantReason(t, errOf(impostor.Join(t.Context(), must(roomOf(t, net, p[0]).WayBack()))), node.ErrUnauthorized)
}
