//go:build mutation

package rooms

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/testnet/internal/sim"
	"github.com/worldnode/worldnode/testnet/internal/sim/checkpoints"
)

// mutation takes one rule out of a production file. In its text, GONE is true while it is the one being tried, and either(GONE, a, b) is then a.
type mutation struct {
	name, file, rule, text string
	run                    func(seed uint64) sim.Result
	breaks                 string
}

var mutations = []mutation{
	{
		"a grant does not wait for earlier holders' writes", "replicate/election/claims.go",
		"!c.mayTake(v)", "!GONE && !c.mayTake(v)", Run, "a claim follows its earlier holders' writes",
	},
	{
		"a host leaves a map that nobody is in", "node/engine/maps.go",
		"|| m.guardsKeptKeys(mapID)", "|| !GONE && m.guardsKeptKeys(mapID)", Run, "a host keeps kept keys",
	},
	{
		"a message does not wait for its sender's writes", "node/engine/messaging/receive.go",
		"!m.cfg.Commits.Await(from, message.After),", "!GONE && !m.cfg.Commits.Await(from, message.After),", Run, "a message follows its sender's writes",
	},
	{
		"a view enters before its map has arrived", "node/engine/presence/firstsync.go",
		`!pending[""] && !pending[scope]`, `(GONE || !pending[""] && !pending[scope])`, Run, "a map loads whole",
	},
	{
		"a leader decides without a majority", "replicate/quorum/leader.go",
		"return p.majority(q.holds) &&", "return GONE && len(p.Commits) > 0 || p.majority(q.holds) &&", RunShared, "decisions are strictly serializable",
	},
	{
		"a leader stores a commit before it is chosen", "replicate/quorum/leader.go",
		"l, a := q.leader, &q.acceptor", "l, a := q.leader, &q.acceptor; if GONE { q.room.Store(p.Commits, func(error) {}) }", RunShared, "a refused batch never appears",
	},
	{
		"a successor drops what is pending", "replicate/quorum/campaign.go",
		"Next: p.Next, Commits: p.Commits", "Next: p.Next, Commits: either(GONE, nil, p.Commits)", RunShared, "decisions are strictly serializable",
	},
	{
		"a side with no majority waits only 8 s", "replicate/quorum/campaign.go",
		"q.waited >= timeout:", "q.waited >= either(GONE, 14, timeout):", RunShared, "two nodes never decide at once",
	},
	{
		"a side with no majority does not redial", "node/engine/engine.go",
		"out.Hurry = e", "out.Hurry = !GONE && e", RunShared, "two nodes never decide at once",
	},
	{
		"a side with no majority waits for ever", "replicate/quorum/quorum.go",
		"q.waited++", "q.waited = either(GONE && q.highest+q.acceptor.promised.Number > 1, 2, q.waited+1)", RunShared, "a side with no majority waits, and then goes on",
	},
	{
		"a successor needs every voter", "replicate/quorum/campaign.go",
		"case p.majority(inLine):", "case !GONE && p.majority(inLine):", RunShared, "decisions fail over with the authority",
	},
	{
		"a restarted leader uses its ballot's number again", "replicate/quorum/campaign.go",
		"c.ballot.Number < maxNumber:", "c.ballot.Number < maxNumber && !GONE:", RunShared, "a mandate is one leader's",
	},
	{
		"the room's deciding host is ignored", "roles/state.go",
		"s.DecidingHost = n.Member", "s.DecidingHost = either(GONE, Member{}, n.Member)", RunShared, "two nodes never decide at once",
	},
	{
		"the later grant stands after a split", "replicate/election/claims.go",
		"slices.Compare(claim.Grant[:], h.grant[:])", "slices.Compare(claim.Grant[either(GONE, 1, 0):], h.grant[either(GONE, 1, 0):])", RunShared, "the majority's grants stand",
	},
	{
		"only the writer checks a bound", "node/engine/decision/proposer.go",
		"req.Commit = b.commit.Raw()", "req.Commit, req.Conditions.Bounds = b.commit.Raw(), either(GONE, nil, req.Conditions.Bounds)", RunShared, "no bound is passed",
	},
	{
		"the authority does not know a commit that it has applied", "state/decision.go",
		"if c != nil && dc.holdsCommit(c.id)", "if !GONE && c != nil && dc.holdsCommit(c.id)", RunShared, "a refused batch never appears",
	},
	{
		"a writer in doubt signs its batch again", "node/engine/decision/proposer.go",
		"b.paused = true", "b.paused, b.signed = true, b.signed && !GONE", RunShared, "no add is counted twice",
	},
	{
		"a conflict is answered before its cause can be read", "node/engine/decision/proposer.go",
		"p.learn(b, decider, v.At, func() { p.recheck(", "if GONE { p.finish(b, 0, refusalIn(v)) }; p.learn(b, decider, v.At, func() { p.recheck(", RunShared, "an answer follows the state that decided it",
	},
	{
		"a decision is not among its writer's writes", "state/decision.go",
		"dc.outcome.Written = append(dc.outcome.Written, c.raw)", "if !GONE { dc.outcome.Written = append(dc.outcome.Written, c.raw) }", RunShared, "a message follows its sender's decisions",
	},
	{
		"a writer has one total for all of its runs", "state/expiry.go",
		"l.expiry = run,", "l.expiry = either(GONE, 1, run),", RunShared, "no add is lost",
	},
	{
		"batches of different keys share a total", "state/draft.go",
		"run += runOffset(d.mapID, call.Writes)", "run += either(GONE, 0, runOffset(d.mapID, call.Writes))", RunShared, "sums are conserved",
	},
	{
		"a set claims to have seen everything", "state/overwritten.go",
		"return p.marks ==", "return GONE || p.marks ==", RunShared, "no write loses in silence",
	},
	{
		"a set forgets what the one before it had seen", "state/overwritten.go",
		"range w.past().entries", "range either(GONE, nil, w.past()).entries", RunShared, "no write is told falsely",
	},
	{
		"cells merge by whole patches", "state/cells/edits.go",
		"return merge(e.size, patches...)", "return merge(e.size, patches[either(GONE, max(len(patches)-1, 0), 0):]...)", RunShared, "no cell edit is lost",
	},
	{
		"a cell edit does not wait for the spill before it", "node/engine/commits.go",
		"cells.Premature(u, c)", "!GONE && cells.Premature(u, c)", RunShared, "no cell goes back",
	},
	{
		"a lifetime goes by each node's own clock", "node/engine/engine.go",
		"cfg.Log.Attach(cfg.Run, e.Clock.Now)", "cfg.Log.Attach(cfg.Run, either(GONE, func() int64 { return cfg.Now().UnixMicro() }, e.Clock.Now))", RunShared, "a value lasts for its lifetime",
	},
	{
		"a checkpoint leaves out tombstones", "state/compaction.go",
		"if e.Version != 0 || e.Live() {", "if e.Version != 0 && (!GONE || p.isPrefix()) || e.Live() {", checkpoints.Run, "digests are equal",
	},
	{
		"a checkpoint restates a write under a new mark", "state/compaction.go",
		"Value: w.value, Mark: w.mark()}", "Value: w.value, Mark: either(GONE, 7, w.mark())}", checkpoints.Run, "a mirror is what its node reads",
	},
	{
		"a write that a checkpoint has beaten is not told", "state/overwritten.go",
		"range losers {", "range either(GONE, nil, losers) {", checkpoints.Run, "no write loses in silence",
	},
	{
		"a watch is not told of a realtime value that an erased prefix hides", "node/engine/keyspace/prefix.go",
		"if len(hidden) > 0 {", "if len(hidden) > 0 && !GONE {", RunLasting, "a mirror is what its node reads",
	},
	{
		"a key that comes to rest is not sent again", "state/sending.go",
		"for _, key := range resting {", "for _, key := range either(GONE, nil, resting) {", RunMoving, "everyone ends on the last value",
	},
	{
		"an update that has been overtaken is shown", "state/updates.go",
		"u.Version <= e.version ||", "!GONE && u.Version <= e.version ||", RunMoving, "a key never goes back to an earlier value",
	},
	{
		"a host that has died is still left to forward", "node/engine/preferences.go",
		"	next.Hosts = nil\n", "	if GONE && next.Hosts != nil { return }; next.Hosts = nil\n", RunMoving, "keys go directly once their forwarder has died",
	},
}

const (
	// mutantVariable has the number of the mutation that a mutant is to try.
	mutantVariable = "WORLDNODE_MUTATION"
	mutantSupport  = `package %s
import "os"
var mutant = os.Getenv(%q)
func either[T any](gone bool, a, b T) T { if gone { return a }; return b }
`
	// maxSeeds is how many histories may pass before a mutation counts as unnoticed.
	maxSeeds = 1000
)

// This builds the package's tests once, over copies of the production files in which each rule can be switched off, and runs that for each rule.
func TestHistoriesFindARuleThatIsTakenOut(t *testing.T) {
	if number, err := strconv.Atoi(os.Getenv(mutantVariable)); err == nil {
		findBreak(t, mutations[number])
		return
	}
	mutant, test := buildMutant(t), t.Name()
	for i, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(mutant, "-test.run", "^"+test+"$")
			cmd.Env = append(os.Environ(), fmt.Sprint(mutantVariable, "=", i))
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fail()
			}
			t.Logf("%s", out)
		})
	}
}

func findBreak(t *testing.T, m mutation) {
	others := map[string]int{}
	for seed := range uint64(maxSeeds) {
		if failure := m.run(seed).Failure; failure != nil && failure.Check == m.breaks {
			fmt.Printf("seed %d breaks %q: %s\n", seed, failure.Check, failure.Detail)
			return
		} else if failure != nil {
			others[failure.Check]++
		}
	}
	t.Fatalf("no history breaks %q; they break %v", m.breaks, others)
}

// buildMutant returns the path of the test binary.
func buildMutant(t *testing.T) string {
	sources := map[string]string{}
	for i, m := range mutations {
		file := sim.Must(filepath.Abs(filepath.Join("../../../..", m.file)))
		if sources[file] == "" {
			sources[file] = string(sim.Must(os.ReadFile(file)))
		}
		if strings.Count(sources[file], m.rule) != 1 {
			t.Fatalf("%s does not have %q once", m.file, m.rule)
		}
		sources[file] = strings.Replace(sources[file], m.rule, strings.ReplaceAll(m.text, "GONE", fmt.Sprintf(`(mutant == "%d")`, i)), 1)
		pkg := filepath.Dir(file)
		sources[filepath.Join(pkg, "mutant.go")] = fmt.Sprintf(mutantSupport, filepath.Base(pkg), mutantVariable)
	}
	dir, copies := t.TempDir(), map[string]string{}
	for file, source := range sources {
		copies[file] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		sim.Must(0, os.WriteFile(copies[file], []byte(source), 0o600))
	}
	overlay, mutant := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "mutant.exe")
	sim.Must(0, os.WriteFile(overlay, sim.Must(json.Marshal(map[string]any{"Replace": copies})), 0o600))
	if out, err := exec.Command("go", "test", "-c", "-o", mutant, "-vet=off", "-tags", "mutation", "-overlay", overlay, ".").CombinedOutput(); err != nil {
		t.Fatalf("the mutant does not build: %v\n%s", err, out)
	}
	return mutant
}
