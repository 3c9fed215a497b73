package testnet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

var privateTable = routes.DefaultText() + `
[[route]]
prefix = "hand:"
channel = "durable"
role = "peer"
map_scope = ""
author = ["hand:"]
read = "author"

[[route]]
prefix = "aim:"
channel = "realtime"
role = ""
map_scope = ""
author = []
personal = true
on_leave = "keep"
promotable = true
read = "author"

[[route]]
prefix = "bid:"
channel = "both"
role = "peer"
map_scope = "bid:"
author = ["bid:"]
read = "author"
`

// hush is in every private value of these tests, and loud in a public one, which shows that a search would find it.
const hush, loud = "Qz7-hush-Xk2", "Vw4-loud-Jm9"

func quoted(s string) string { return `"` + s + `"` }

// cannotRead waits until the key has a value that is kept from the game.
func (g *game) cannotRead(key string) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		if e, _, err := g.Get(g.t.Context(), key); !errors.Is(err, node.ErrForbidden) || e.Value != nil || g.mirrored(key).Value != nil {
			return fmt.Errorf("%s is %s (%w), and %s in the mirror", key, text(e), err, text(g.mirrored(key)))
		}
		return nil
	})
}

// comesToRead is sees for a key whose value may still be kept from the game.
func (g *game) comesToRead(key, json string) {
	g.t.Helper()
	harness.Eventually(g.t, func() error { return errUnless(text(g.mirrored(key)) == json, key+" is not yet "+json) })
	g.has(key, json)
}

func wantOnlyLoud(t *testing.T, where string, content []byte) {
	t.Helper()
	if private, public := bytes.Contains(content, []byte(hush)), bytes.Contains(content, []byte(loud)); private || !public {
		t.Errorf("%s has a private value: %t, and the public one: %t", where, private, public)
	}
}

func exported(t *testing.T, path string) []byte {
	var lines bytes.Buffer
	must(node.ExportSave(t.Context(), path, &lines, node.ExportOptions{}))
	return lines.Bytes()
}

func TestAPrivateValueReachesNoOtherMember(t *testing.T) {
	net := share(t, 3, privateTable)
	ctx, p := t.Context(), net.Peers
	// The owner enters first, so it is the authority that decides the update below.
	owner, dealer, ana := play(t, net, p[0]), play(t, net, p[1]), play(t, net, p[2])
	owner.served("", p[0], p[0])
	must(owner.Room().SetRole(ctx, p[1].ID, routes.Mod))
	net.Settle()
	wire := joinRogue(t, p[0].Invite("admin"))
	wire.follow("default")

	own, dealt, aim, bid := "hand:"+p[2].ID+":own", "hand:"+p[2].ID+":dealt", "aim:"+p[2].ID, "bid:"+p[2].ID
	ana.set("state:public", loud)
	wantEqual(t, "the channel", ana.set(own, hush), routes.Durable)
	wantEqual(t, "the channel", ana.set(aim, hush+" aim"), routes.Realtime)
	wantEqual(t, "the channel", ana.set(bid, hush+" bid"), routes.Both)
	dealer.ok(dealer.Batch(ctx, node.Write{Key: dealt, Value: hush + " dealt", TTL: time.Hour}, node.Write{Key: "state:dealt", Value: 1}))
	ana.ok(ana.Update(ctx, []string{own}, func(now map[string]event.Entry) ([]node.Write, error) {
		var cards string
		err := now[own].Value.Decode(&cards)
		return []node.Write{{Key: own, Value: cards + " own"}}, err
	}))
	ana.set("player:state:ana", loud)
	for key, suffix := range map[string]string{own: " own", dealt: " dealt", aim: " aim", bid: " bid"} {
		ana.sees(key, quoted(hush+suffix))
		owner.cannotRead(key)
		if key != dealt {
			dealer.cannotRead(key)
		}
	}
	dealer.sees(dealt, quoted(hush+" dealt"))
	net.Settle()

	// An update cannot take a value that it may not read for none.
	wantReason(t, owner.Update(ctx, []string{own}, func(map[string]event.Entry) ([]node.Write, error) { return []node.Write{{Key: own}}, nil }), node.ErrForbidden)
	for g, want := range map[*game]int{owner: 0, dealer: 1, ana: 2} {
		page, next, err := g.List(ctx, "hand:", "", 2)
		if len(page) != want || next != "" || err != nil || want > 0 && text(page[0]) != quoted(hush+" dealt") {
			t.Errorf("a list of %d gave %v, %q and %v", want, page, next, err)
		}
	}
	wantEqual(t, "the hand in a new snapshot", text(play(t, net, p[2]).mirrored(own)), quoted(hush+" own"))
	wantEqual(t, "the hand in the owner's new snapshot", text(play(t, net, p[0]).mirrored(own)), absent)
	wantEqual(t, "what the owner was told", len(owner.changesTo(own))+len(owner.changesTo(aim))+len(owner.changesTo(bid)), 0)
	wantEqual(t, "the hand's first revision", must(ana.History(ctx, own, 0))[1].Value.String(), quoted(hush))

	// These are the calls that the inspector and the command line make.
	tool := p[0].Dial(remote.Options{})
	must(tool.EnterRoom(ctx, net.Room))
	answers := map[string]string{}
	for method, params := range map[string]map[string]any{
		"history": {"key": own}, "list": {"prefix": ""}, "inspect.room": {}, "aside.list": {},
		"member.undo": {"member": p[2].ID, "since_s": 3600, "dry_run": true},
	} {
		var answer map[string]any
		check(tool.Call(ctx, method, params, &answer))
		answers[method] = fmt.Sprint(answer)
	}
	wantOnlyLoud(t, "the owner's answers", fmt.Append(nil, answers))
	if history := answers["history"]; !strings.Contains(history, "private:true") || strings.Contains(history, "erased") || !strings.Contains(answers["member.undo"], "from_private:true") {
		t.Errorf("private values are not marked so in %v", answers)
	}
	wantOnlyLoud(t, "the owner's events", fmt.Appendf(nil, "%s", owner.history()))
	for _, g := range []*game{owner, ana} {
		wantOnlyLoud(t, "a save", exported(t, must(g.Room().Save(ctx, "s", node.SaveOptions{})).Path))
	}
	wire.awaitKey(aim)
	wire.await("the commits", func() bool {
		return bytes.Count(wire.received, []byte(own)) > 0 && bytes.Contains(wire.received, []byte(dealt))
	})
	wire.locked(func() { wantOnlyLoud(t, "an admin's traffic", wire.received) })

	p[0].Stop()
	var folder []byte
	check(filepath.WalkDir(p[0].Dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			folder = append(folder, must(os.ReadFile(path))...)
		}
		return err
	}))
	wantOnlyLoud(t, "the owner's folder", folder)
	p[2].Restart()
	play(t, net, p[2]).has(dealt, quoted(hush+" dealt"))
}

func TestAPrivateValueKeepsItsReadersWhoeverCarriesIt(t *testing.T) {
	net := share(t, 3, privateTable)
	ctx, p, g := t.Context(), net.Peers, playAll(t, net)
	owner, vandal, ana := g[0], g[1], g[2]
	hand, aim := "hand:"+p[2].ID, "aim:"+p[2].ID
	must(owner.Room().SetRole(ctx, p[1].ID, routes.Mod))
	net.Settle()

	// A dealer loses sight of a hand when its holder writes it.
	owner.set(hand, "dealt")
	ana.sees(hand, `"dealt"`)
	ana.set(hand, hush)
	owner.cannotRead(hand)
	wantEqual(t, "what the dealer was told", fmt.Sprint(owner.changesTo(hand)), `["dealt" (absent)]`)

	vandal.cannotRead(hand)
	vandal.set(hand, "junk")
	ana.sees(hand, `"junk"`)
	net.Settle()
	undone := must(owner.Room().Undo(ctx, p[1].ID, time.Hour))
	if len(undone) != 1 || undone[0].Err != nil || !undone[0].FromPrivate || !undone[0].ToPrivate || undone[0].To != nil {
		t.Errorf("the undo is %+v", undone)
	}
	wantEqual(t, "the writer after an undo", ana.sees(hand, quoted(hush)).Writer, p[0].ID)
	owner.cannotRead(hand)

	ana.set(aim, hush)
	owner.cannotRead(aim)
	owner.ok(owner.Promote(ctx, aim))
	harness.Eventually(t, func() error { return errUnless(ana.get(aim).Channel == routes.Durable, "it is not promoted") })
	owner.ok(owner.Demote(ctx, aim))
	harness.Eventually(t, func() error { return errUnless(ana.get(aim).Channel == routes.Realtime, "it is not demoted") })
	ana.sees(aim, quoted(hush))

	// A kept key goes to an heir that cannot read it, and comes back.
	ana.set(aim, hush+" kept")
	ana.flush(owner, vandal)
	p[2].Restart()
	ana = play(t, net, p[2])
	ana.sees(aim, quoted(hush+" kept"))
	owner.cannotRead(aim)

	// A write that lost a race is told to its writer in the clear.
	net.Settle()
	net.Partition(p[:2], p[2:])
	ana.set(hand, hush+" lost")
	vandal.set(hand, "won")
	net.Heal()
	ana.sees(hand, `"won"`)
	harness.Eventually(t, func() error {
		return errUnless(slices.ContainsFunc(ana.history(), func(e event.Event) bool {
			lost, is := e.(event.Overwritten)
			return is && lost.Value.String() == quoted(hush+" lost")
		}), "the loss was not told")
	})
	wantEqual(t, "the loss in the inspector", ana.Room().Overwritten()[0].Value.String(), quoted(hush+" lost"))

	net.Partition(p[:2], p[2:])
	ana.set(hand, hush+" aside")
	must(owner.Room().SetRole(ctx, p[2].ID, routes.ReadOnly))
	net.Heal()
	ana.hearsRejected(hand)
	net.Settle()
	if adopted := must(owner.Room().Adopt(ctx, node.SetAsideFilter{Key: hand})); len(adopted) != 1 || !adopted[0].Private || adopted[0].Value != nil {
		t.Errorf("the adopted writes are %+v", adopted)
	}
	ana.sees(hand, quoted(hush+" aside"))
	owner.cannotRead(hand)
	if told := fmt.Sprintf("%s %s", owner.history(), vandal.history()); strings.Contains(told, hush) {
		t.Errorf("the others were told %s", told)
	}
}

func TestAReplacementMovesOnlyThePrivateValuesThatItsMakerCanRead(t *testing.T) {
	net := share(t, 3, privateTable)
	p, g := net.Peers, playAll(t, net)
	lost, found := "hand:"+p[1].ID, "hand:"+p[2].ID
	g[0].set(lost+":dealt", hush)
	g[1].set(lost+":own", hush)
	net.Settle()
	p[1].Stop()
	done := must(g[0].Room().Replace(t.Context(), p[1].ID, p[2].ID))
	if done.Moved != 1 || len(done.Skipped) != 1 || done.Skipped[0].Key != lost+":own" || !errors.Is(done.Skipped[0].Err, node.ErrForbidden) {
		t.Errorf("the replacement is %+v", done)
	}
	g[2].sees(found+":dealt", quoted(hush))
	g[2].has(found+":own", absent)
	g[2].cannotRead(lost + ":own")
	g[0].set("state:public", loud)
	wantOnlyLoud(t, "a save", exported(t, must(g[0].Room().Save(t.Context(), "s", node.SaveOptions{})).Path))
}

func TestAPrivateValueReachesANewcomerThroughACheckpoint(t *testing.T) {
	net := share(t, 1, privateTable)
	dealer, late := play(t, net, net.Peers[0]), net.Add()
	hand, kept := "hand:"+late.ID, "hand:"+net.Peers[0].ID
	dealer.set(hand, hush)
	dealer.set(kept, hush)
	check(dealer.Room().Compact(t.Context()))
	late.Join(net.Peers[0].Invite("admin"))
	newcomer := play(t, net, late)
	newcomer.sees(hand, quoted(hush))
	newcomer.cannotRead(kept)
	dealer.has(hand, quoted(hush))
}

func errUnless(is bool, otherwise string) error {
	if is {
		return nil
	}
	return errors.New(otherwise)
}

func TestWhatAPrivateRowRefuses(t *testing.T) {
	net := share(t, 1, privateTable)
	ctx, g, hand := t.Context(), play(t, net, net.Peers[0]), "hand:"+net.Peers[0].ID
	someone := roles.NewIdentity([32]byte{1})
	envelope := must(secret.NewKeyring(someone).Seal(someone.Member(), hand, value.Value{1}))
	var crowded []node.Write // which fit a batch until they are sealed
	for i := range 4000 {
		crowded = append(crowded, node.Write{Key: fmt.Sprint(hand, ":", i), Value: make([]byte, 100)})
	}
	digest := g.Room().Status().Digest
	for _, c := range []struct {
		writes []node.Write
		reason node.Reason
		says   string
	}{
		{[]node.Write{{Key: hand, Add: &node.Add{Amount: 1}}}, node.ErrInvalid, "would see an amount"},
		{[]node.Write{{Key: hand, Add: &node.Add{Amount: 1, Min: new(int64(0))}}}, node.ErrInvalid, "would see an amount"},
		{[]node.Write{{Key: "hand:ana", Value: hush}}, node.ErrInvalid, "not a member's id"},
		{[]node.Write{{Key: "aim:scout", Value: hush}}, node.ErrInvalid, "not a member's id"},
		{[]node.Write{{Key: hand, Value: must(g.Room().PutBlob(noise(1, 10))).Link}}, node.ErrInvalid, "blobs are not private"},
		{[]node.Write{{Key: hand, Value: make([]byte, secret.MaxSize)}}, node.ErrTooLarge, "the limit on a private row"},
		{[]node.Write{{Key: hand, Value: envelope}}, node.ErrInvalid, "only a node may make"},
		{[]node.Write{{Key: "state:a", Value: envelope}}, node.ErrInvalid, "only a node may make"},
		{[]node.Write{{Key: "state:a", Value: hush, Private: true}}, node.ErrForbidden, "is not private"},
		{[]node.Write{{Key: "state:a", Value: 1}, {Key: "state:b", Value: hush, Private: true}}, node.ErrForbidden, "is not private"},
		{crowded, node.ErrTooLarge, "with its private values sealed"},
	} {
		start := func() *node.Pending { return g.StartBatch(ctx, c.writes...) }
		if len(c.writes) == 1 {
			start = func() *node.Pending { return g.Start(ctx, c.writes[0]) }
		}
		if err := errOf(start().Wait(ctx)); !errors.Is(err, c.reason) || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), hush) {
			t.Errorf("the write to %s gave %v, want %s and %q", c.writes[0].Key, err, c.reason, c.says)
		}
	}
	wantEqual(t, "the digest", g.Room().Status().Digest, digest)
	wantReason(t, g.CanWrite(ctx, "hand:ana"), node.ErrInvalid)
	g.erase("hand:ana")
	g.set(hand, make([]byte, secret.MaxSize-5))
	wantEqual(t, "the size of the largest value", len(g.get(hand).Value), secret.MaxSize)

	g.ok(g.Batch(ctx, node.Write{Key: hand, Value: hush, TTL: time.Millisecond}))
	g.sees(hand, absent)
}

func TestAValueKeepsItsFormWhenItsRowChanges(t *testing.T) {
	publicTable := strings.ReplaceAll(privateTable, "\nread = \"author\"", "")
	net := share(t, 2, publicTable)
	g, hand := playAll(t, net), "hand:"+net.Peers[1].ID
	owner, ana := g[0], g[1]
	setRoutes := func(table string) {
		callSave(t, net.Peers[0].Dial(remote.Options{}), "room.set_routes", saveParams{"room": net.Room, "routes": table})
		net.Settle()
	}
	ana.set(hand+":early", loud)
	owner.sees(hand+":early", quoted(loud))

	setRoutes(privateTable)
	ana.set(hand, hush)
	ana.has(hand+":early", quoted(loud))
	owner.cannotRead(hand + ":early")
	owner.cannotRead(hand)

	setRoutes(publicTable)
	owner.comesToRead(hand+":early", quoted(loud))
	owner.cannotRead(hand)
	ana.sees(hand, quoted(hush))
	client := net.Peers[1].Dial(remote.Options{})
	must(client.EnterRoom(t.Context(), net.Room))
	if refusal, ok := errors.AsType[*remote.Error](client.SetPrivate(t.Context(), hand, hush)); !ok || refusal.Reason != "forbidden" {
		t.Errorf("a write that must be sealed gave %v", refusal)
	}
	ana.set(hand, "shown")
	owner.comesToRead(hand, `"shown"`)
}

func TestAForgedEnvelopeReadsAsNoValue(t *testing.T) {
	net := share(t, 1, privateTable)
	g, hand := play(t, net, net.Peers[0]), "hand:"+net.Peers[0].ID
	forger := joinRogue(t, net.Peers[0].Invite("mod"))
	sound := must(secret.NewKeyring(forger.id).Seal(must(roles.ParseMember(net.Peers[0].ID)), hand, value.Value{7}))
	damaged := slices.Clone(sound)
	damaged[len(damaged)-1] ^= 1
	write := func(key string, v value.Value) {
		c := forger.commit("", key)
		c.Writes[0].Value = v
		forger.gossip(c)
	}
	write(hand+":moved", sound)
	g.cannotRead(hand + ":moved")
	for _, forged := range []value.Value{damaged, append(slices.Clone(sound[:5]), 0)} {
		write(hand, sound)
		g.comesToRead(hand, "7")
		write(hand, forged)
		g.cannotRead(hand)
	}
	wantEqual(t, "the keys in a new snapshot", len(play(t, net, net.Peers[0]).state()), 0)
	g.set(hand, 8)
	g.has(hand, "8")
}

func TestSavesCarryPrivateValuesSealed(t *testing.T) {
	net := share(t, 2, privateTable)
	ctx, p, g := t.Context(), net.Peers, playAll(t, net)
	owner, ana := g[0], g[1]
	hand := "hand:" + p[1].ID
	ana.set(hand, hush)
	ana.set("state:public", loud)
	net.Settle()
	saved := must(ana.Room().Save(ctx, "s", node.SaveOptions{})).Path
	file := func(lines string) string {
		path := filepath.Join(t.TempDir(), "room.jsonl")
		check(os.WriteFile(path, []byte(lines), 0o600))
		return path
	}
	export := string(exported(t, saved))
	if !strings.Contains(export, `"format":2`) {
		t.Errorf("the first release would not know to refuse %.100s", export)
	}
	for _, path := range []string{saved, file(export)} {
		ana.set(hand, "played")
		net.Settle()
		wantEqual(t, "the keys put back", must(owner.Room().Load(ctx, path, node.LoadOptions{})).Written, 1)
		ana.sees(hand, quoted(hush))
		owner.cannotRead(hand)
	}

	// In a new room the saver's private keys stay the saver's.
	again, _, err := p[1].Node().LoadAsNew(ctx, saved, node.LoadOptions{})
	playIn(t, p[1], must(again, err)).has(hand, quoted(hush))
	again, _, err = p[0].Node().LoadAsNew(ctx, saved, node.LoadOptions{})
	other := playIn(t, p[0], must(again, err))
	other.cannotRead(hand)
	other.has("hand:"+p[0].ID, absent)

	// A plain value in a file is sealed on its way in.
	head, _, _ := strings.Cut(export, "\n")
	byHand := func(v string) string {
		return file(fmt.Sprintf("%s\n"+`{"type":"value","key":%q,"value":%s}`+"\n"+`{"type":"value","key":"state:public","value":%q}`+"\n"+`{"type":"end"}`, head, hand, v, loud))
	}
	plain := byHand(quoted(hush + " by hand"))
	for _, written := range []int{1, 0} {
		wantEqual(t, "the keys written", must(owner.Room().Load(ctx, plain, node.LoadOptions{})).Written, written)
	}
	ana.sees(hand, quoted(hush+" by hand"))
	wantReason(t, errOf(owner.Room().Load(ctx, byHand(quoted(strings.Repeat("x", secret.MaxSize))), node.LoadOptions{})), node.ErrTooLarge)
	again, _, err = p[0].Node().LoadAsNew(ctx, plain, node.LoadOptions{})
	playIn(t, p[0], must(again, err)).has("hand:"+p[0].ID, quoted(hush+" by hand"))

	home := p[0].Node().Home()
	callSave(t, p[0].Dial(remote.Options{}), "room.set_routes", saveParams{"room": home.ID(), "routes": privateTable})
	check(p[0].Node().SetStarter(ctx, plain))
	playIn(t, p[0], home).has("hand:"+p[0].ID, quoted(hush+" by hand"))
	for _, room := range []*node.Room{owner.Room(), again, home} {
		wantOnlyLoud(t, "a save of "+room.Name(), exported(t, must(room.Save(ctx, "after", node.SaveOptions{})).Path))
	}

	// Starter content is for other players, so even its maker does not get what is sealed in it.
	check(p[1].Node().SetStarter(ctx, saved))
	starter := playIn(t, p[1], p[1].Node().Home())
	starter.has("state:public", quoted(loud))
	starter.has(hand, absent)
}
