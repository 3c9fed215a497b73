package state

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/internal/kv"
	"github.com/worldnode/worldnode/testnet/testenv"
)

const testQuota = 400_000

// ration has the owner set the quota, and tells some others.
func (r *replica) ration(bytes uint64, others ...*replica) *roles.Entry {
	e := r.change(roles.Change{Kind: roles.SetQuota, Quota: bytes})
	for _, other := range others {
		other.learn(e)
	}
	return e
}

func bulky(i, size int) Write { return write(fmt.Sprint("state:", i), strings.Repeat("x", size)) }

func erasure(i int) Write { return write(fmt.Sprint("state:", i), nil) }

// fillQuota writes keys from a number on until one is refused, and returns how many were not.
func (r *replica) fillQuota(from int) (n int) {
	r.t.Helper()
	for ; ; n++ {
		if err := r.refusal(bulky(from+n, 10_000)); errors.Is(err, ErrOverQuota) && errors.Is(err, roles.TooLarge) {
			return n
		} else if err != nil || n > 1000 {
			r.t.Fatalf("write %d gives %v", n, err)
		}
	}
}

// offer gives a log another's current commits, in a random order, and returns the gaps that leaves.
func (r *replica) offer(to *replica, random *rand.Rand) []Gap {
	var raws [][]byte
	r.read(func(s *Snapshot) {
		for _, scope := range []string{"", "m"} {
			must(0, s.Stream(Span{Scope: scope}, nil, func(_ roles.ID, raw []byte) bool {
				raws = append(raws, append([]byte(nil), raw...))
				return true
			}))
		}
	})
	random.Shuffle(len(raws), func(i, j int) { raws[i], raws[j] = raws[j], raws[i] })
	return to.update(func(u *Update) error {
		for _, raw := range raws {
			c := must(parseCommit(raw))
			c.PulledFrom(r.self.Member())
			if err := u.Accept(c, false); err != nil && !errors.Is(err, ErrOverQuota) {
				return err
			}
		}
		return nil
	}).Gaps
}

func (r *replica) storedBy(other *replica) int64 { return r.Stored(other.self.Member()) }

func TestAWriterAtItsQuotaCanStillEraseAndOverwrite(t *testing.T) {
	all := replicas(t, "peer", "mod")
	owner, peer, mod := all[0], all[1], all[2]
	owner.ration(testQuota, peer, mod)
	n := peer.fillQuota(0)
	if stored := peer.storedBy(peer); n < 37 || stored > testQuota {
		t.Fatalf("%d writes fit, in %d bytes", n, stored)
	}
	if err := peer.refusal(bulky(n, 10_000)); !strings.Contains(err.Error(), "raise member_quota") {
		t.Errorf("the refusal is %v", err)
	}
	for range 20 {
		peer.set(bulky(0, 10_000))
	}
	for i := range 5 {
		peer.set(erasure(i))
	}
	if again := peer.fillQuota(n); again < 4 || again > 5 {
		t.Errorf("five erases made room for %d writes", again)
	}

	// What a keep-list pins is not the writer's to get rid of.
	peer.offer(owner, rand.New(rand.NewPCG(1, 1)))
	peer.learn(owner.change(roles.Change{Kind: roles.SetRole, Member: peer.self.Member(), Role: routes.ReadOnly}))
	peer.learn(owner.change(roles.Change{Kind: roles.SetRole, Member: peer.self.Member(), Role: routes.Peer}))
	owner.ration(testQuota/10, peer)
	for i := 5; i < n+4; i++ {
		peer.set(erasure(i))
	}
	if stored := peer.storedBy(peer); stored > testQuota/10 {
		t.Errorf("with all erased it stores %d bytes", stored)
	}
	for i := range 2 * n {
		mod.set(bulky(i, 10_000))
	}
}

func TestAnHonestWritersCommitsFitInAnyOrder(t *testing.T) {
	for seed := range testenv.Size[uint64](3, 12) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := replicas(t, "writer", "reader", "newcomer")
		writer, reader, newcomer := all[1], all[2], all[3]
		all[0].ration(testQuota, all[1:]...)
		refused := 0
		for range 5 {
			for range 60 {
				var batch []Write
				erasing := random.IntN(3) == 0
				for _, i := range random.Perm(100)[:1+random.IntN(30)] {
					if erasing {
						batch = append(batch, erasure(i))
					} else {
						batch = append(batch, bulky(i, random.IntN(8000)))
					}
				}
				refused += index(writer.refusal(batch...) != nil)
			}
			for pulls := 1; writer.offer(reader, random) != nil; pulls++ {
				if pulls == 4 {
					t.Fatalf("seed %d: the reader is stuck at %d bytes, where the writer has %d", seed, reader.storedBy(writer), writer.storedBy(writer))
				}
			}
			if reader.meta.Commits != writer.meta.Commits || reader.storedBy(writer) != writer.storedBy(writer) {
				t.Fatalf("seed %d: the reader counts %d bytes and the writer %d", seed, reader.storedBy(writer), writer.storedBy(writer))
			}
		}
		if gaps := reader.offer(newcomer, random); gaps != nil || refused == 0 {
			t.Fatalf("seed %d: after %d refusals, a newcomer lacks %v", seed, refused, gaps)
		}
	}
}

func TestAReceiverBoundsAWriterThatIgnoresTheQuota(t *testing.T) {
	keys := func(from, to int, each func(int) Write) (writes []Write) {
		for i := from; i < to; i++ {
			writes = append(writes, each(i))
		}
		return writes
	}
	tiny := func(i int) Write { return bulky(i, 1) }
	for name, step := range map[string]func(vandal, helper *replica, i int){
		"values":     func(vandal, _ *replica, i int) { vandal.set(bulky(i, 100_000)) },
		"tombstones": func(vandal, _ *replica, i int) { vandal.set(keys(200*i, 200*(i+1), erasure)...) },
		"counters": func(vandal, _ *replica, i int) {
			vandal.set(keys(200*i, 200*(i+1), func(i int) Write { return add(fmt.Sprint("state:", i), 1) })...)
		},
		"dead values that a small one pins": func(vandal, _ *replica, i int) { vandal.set(bulky(0, 100_000), tiny(i+1)) },
		"erases of what a helper writes again": func(vandal, helper *replica, i int) {
			vandal.accept(helper.set(keys(0, 300, tiny)...))
			vandal.set(keys(i, 300, erasure)...)
		},
	} {
		all, random := replicas(t, "vandal", "helper"), rand.New(rand.NewPCG(1, 1))
		owner, vandal, helper := all[0], all[1], all[2]
		owner.ration(testQuota)
		var gaps []Gap
		for i := range 36 {
			helper.now = vandal.now.Add(time.Minute)
			step(vandal, helper, i)
			helper.offer(owner, random)
			gaps = vandal.offer(owner, random)
		}
		if stored := owner.storedBy(vandal); stored > testQuota*9/4 || len(gaps) == 0 || gaps[0].Cause != OverQuota {
			t.Fatalf("%s: the owner holds %d bytes of %d, and its gaps are %v", name, stored, vandal.storedBy(vandal), gaps)
		}
		owner.ration(0)
		if vandal.offer(owner, random); owner.storedBy(vandal) != vandal.storedBy(vandal) {
			t.Errorf("%s: what was deferred has not arrived", name)
		}
	}
}

func TestWhatAModHoldsIsTakenPastTheQuota(t *testing.T) {
	all, random := replicas(t, "builder", "newcomer"), rand.New(rand.NewPCG(1, 1))
	owner, builder, newcomer := all[0], all[1], all[2]
	for i := range 20 {
		owner.accept(builder.set(bulky(i, 100_000)))
	}
	owner.ration(testQuota, builder, newcomer)
	if builder.offer(newcomer, random) == nil || owner.offer(newcomer, random) != nil {
		t.Fatal("the builder's word was taken, or the owner's was not")
	}
	for i := range 20 {
		newcomer.accept(builder.set(erasure(i)))
	}
	newcomer.accept(builder.set(bulky(0, 100_000)))
}

func TestThoseOfOneInviteShareACap(t *testing.T) {
	owner, random := replicas(t)[0], rand.New(rand.NewPCG(1, 1))
	ticket := roles.Ticket{Room: owner.Members().Room, Secret: [16]byte{1}}
	entries := []*roles.Entry{owner.ration(testQuota), owner.change(roles.Change{Kind: roles.Invite, Key: ticket.Key(), Role: routes.Peer})}
	var aliases []*replica
	for i := range 8 {
		id := who(fmt.Sprint("alias", i))
		entries = append(entries, owner.change(roles.Change{Kind: roles.Admit, Member: id.Member(), Invite: entries[1].ID, Proof: ticket.Apply(id, "").Proof}))
		aliases = append(aliases, &replica{Log: must(MemoryStore(Retention{}).CreateLog(id, membership())), t: t, now: epoch})
	}
	var total int64
	for i, alias := range aliases {
		for _, e := range entries {
			alias.learn(e)
		}
		if i < 7 {
			alias.fillQuota(100 * i)
			alias.offer(owner, random)
			total += owner.storedBy(alias)
		}
	}
	if total < 4*testQuota || total > 5*testQuota {
		t.Errorf("seven identities store %d bytes", total)
	}
	last := aliases[7]
	owner.offer(last, random)
	if err := last.refusal(bulky(999, 1000)); err == nil || !strings.Contains(err.Error(), "invite") {
		t.Errorf("a write past the shared cap gives %v", err)
	}
	for _, vandal := range aliases[:2] {
		last.learn(owner.change(roles.Change{Kind: roles.SetRole, Member: vandal.self.Member()}))
	}
	last.set(bulky(999, 1000))
}

func TestAnOlderLogIsCountedAcrossRestartsWhileItIsWritten(t *testing.T) {
	peer := replicas(t, "peer")[1]
	for i := range 3 * sliceKeys {
		peer.set(bulky(i, 100))
	}
	before := peer.storedBy(peer)
	var older []kv.Op
	must(0, peer.store.scan(peer.space[:], func(key, record []byte) bool {
		if _, table := splitKey(key); table == tableAccounts {
			older = append(older, kv.Op{Key: slices.Clone(key)})
		} else if table == tableCurrent {
			older = append(older, kv.Op{Key: slices.Clone(key), Value: currency{refs: decodeCurrency(record).refs}.encode()})
		}
		return true
	}))
	must(0, peer.store.write(older...))
	reopen := peer.restart
	rounds := 0
	for reopen(); peer.Busy(); reopen() {
		for i := range 20 {
			peer.set(bulky(20*rounds+i, 100))
		}
		reopen()
		peer.update(func(u *Update) error {
			u.Work()
			return nil
		})
		rounds++
	}
	if after := peer.storedBy(peer); after != before || rounds < 3 {
		t.Errorf("%d slices count %d bytes, want %d", rounds, after, before)
	}
}

func TestACompactionFreesWhatOthersHaveErasedAndLeavesTheRestErasable(t *testing.T) {
	all, random := replicas(t, "peer"), rand.New(rand.NewPCG(1, 1))
	owner, peer := all[0], all[1]
	owner.ration(testQuota, peer)
	n := peer.fillQuota(0)
	peer.offer(owner, random)
	for i := 20; i < n; i++ {
		owner.set(erasure(i))
	}
	wantValues := func(when string, values int64) {
		t.Helper()
		if stored := owner.storedBy(peer); stored < values*10_000 || stored > (values+2)*10_000 {
			t.Errorf("%s the peer stores %d bytes, want those of %d values", when, stored, values)
		}
	}
	wantValues("before the compaction", int64(n))
	owner.update(func(u *Update) error { return u.Compact(Compaction{}) })
	for owner.Busy() {
		owner.update(func(u *Update) error {
			u.Work()
			return nil
		})
	}
	wantValues("after it", 20)
	for i := range 15 {
		owner.accept(peer.set(erasure(i)))
	}
	wantValues("after more erases", 5)
	owner.Log = must(owner.store.OpenLog(owner.self, owner.Members().Room))
	wantValues("after a restart", 5)
}
