package main

// row is one line of the table.
type row struct {
	name, workload string
	measures       []*measure // worldnode's comes first
	// cell, if set, takes the place of worldnode's measure's, for rows that each show a part of one.
	cell      string
	must, aim goal
}

// textOf returns a measure's text in the table, with figures' names in braces.
func (r row) textOf(m *measure) string {
	if m.who == worldnode && r.cell != "" {
		return r.cell
	}
	return m.cell
}

const guestFigures = "p50 {p50} ms, p99 {p99} ms, {Hz} Hz, {cores} core, {MiB} MiB"

// These are read in more than one place.
var (
	autobaseJoin = &measure{who: autobase, run: joinAutobase, cell: "{s} s, {MiB} MiB", once: true}
	natsJoin     = &measure{who: "nats unsynced", run: joinNATS, cell: "KV {s} s"}
	roomOf64     = &measure{who: worldnode, run: crowded, cell: "{cores} core, {MiB} MiB, {delivered}% delivered"}
	agedRoom     = &measure{who: worldnode, run: yearOfPlay}
)

var rows = []row{{
	name: "latency", workload: "Durable write to visible on another node, p50",
	measures: []*measure{
		{who: worldnode, run: latency(worldnodePair), cell: "{p50} ms"},
		{who: autobase, run: latency(autobasePair), cell: "{p50} ms"},
		{who: "nats synced", run: latency(natsPair(true)), cell: "KV synced {p50} ms"},
		{who: "nats unsynced", run: latency(natsPair(false)), cell: "unsynced {p50} ms"},
	},
	must: wants("within 1.6× of NATS KV synced", within(1.6, "p50", "nats synced:p50")),
	aim:  wants("level with it", within(1, "p50", "nats synced:p50")),
}, {
	name: "throughput", workload: "Single-key writes a second, 256 in flight",
	measures: []*measure{
		{who: worldnode, run: throughput(worldnodePair, 100_000), cell: "{rate}"},
		{who: autobase, run: throughput(autobasePair, 100_000), cell: "{rate}"},
		{who: "nats synced", run: throughput(natsPair(true), 10_000), cell: "KV synced {rate}"},
		{who: "nats unsynced", run: throughput(natsPair(false), 100_000), cell: "unsynced {rate}"},
	},
	must: wants("20× Autobase, and 0.9× NATS KV unsynced", beats(20, "rate", "autobase:rate"), beats(0.9, "rate", "nats unsynced:rate")),
	aim:  wants("1.5× NATS KV unsynced", beats(1.5, "rate", "nats unsynced:rate")),
}, {
	name: "join", workload: "Join and read 100,000 keys",
	measures: []*measure{
		{who: worldnode, run: joinShared, cell: "{s} s, {MiB} MiB"},
		autobaseJoin,
		natsJoin,
	},
	must: wants("within 2.5× of NATS KV, in 130 MiB", within(2.5, "s", "nats unsynced:s"), atMost(130, "MiB")),
	aim:  wants("level with it", within(1, "s", "nats unsynced:s")),
}, {
	name: "commits", workload: "The same, each key written in a commit of its own",
	measures: []*measure{
		{who: worldnode, run: joinOwnCommits(false), cell: "{s} s, {MiB} MiB"},
		{who: "worldnode compacted", run: joinOwnCommits(true), cell: "once compacted {s} s, {MiB} MiB"},
		autobaseJoin, // it has a block for each key either way
		natsJoin,
	},
	must: wants("within 9× of NATS KV, and 4× once compacted", within(9, "s", "nats unsynced:s"), within(4, "worldnode compacted:s", "nats unsynced:s")),
	aim:  wants("2×", within(2, "worldnode compacted:s", "nats unsynced:s")),
}, {
	name: "maps", workload: "Join a room of 20 maps of 50,000 keys, until the first map is loaded",
	measures: []*measure{{who: worldnode, run: firstMap, cell: "{s} s; alone {alone} s"}},
	must:     wants("within 2× of that map alone", within(2, "s", "alone")),
	aim:      wants("1.2×", within(1.2, "s", "alone")),
}, {
	name: "reconnect", workload: "Reconnect, 10 of 1,000,000 keys differing",
	measures: []*measure{{who: worldnode, run: reconnect, cell: "{KB} KB, {ms} ms"}},
	must:     wants("50 KB and 100 ms", atMost(50, "KB"), atMost(100, "ms")),
	aim:      wants("10 KB", atMost(10, "KB")),
}, {
	name: "overwritten", workload: "Join after 100 keys were overwritten a million times",
	measures: []*measure{{who: worldnode, run: overwritten, cell: "{ms} ms; fresh {fresh} ms"}},
	must:     wants("within 2× of 100 fresh keys", within(2, "ms", "fresh")),
	aim:      wants("the same, within 1.1×", within(1.1, "ms", "fresh")),
}, {
	name: "decision", workload: "An uncontended conditional batch from a member that is not the authority, p50",
	measures: []*measure{
		{who: worldnode, run: uncontended(besideAuthority(2)), cell: "{p50} ms"},
		{who: "worldnode three", run: uncontended(besideAuthority(3)), cell: "in a room of three {p50} ms"},
		{who: "nats synced", run: uncontended(natsRegisters(atOnce)), cell: "KV synced {p50} ms"},
	},
	must: wants("within 3× of NATS KV synced", within(3, "p50", "nats synced:p50")),
	aim:  wants("1.5×", within(1.5, "p50", "nats synced:p50")),
}, {
	name: "contended", workload: "Eight players update one key, successes a second",
	measures: []*measure{
		{who: worldnode, run: contended(nodeEach), cell: "eight nodes {rate}"},
		{who: "worldnode host", run: contended(oneHost), cell: "eight games on one host {rate}"},
		{who: "nats synced", run: contended(natsRegisters(backOff)), cell: "KV synced {rate}"},
		{who: "nats eager", run: contended(natsRegisters(atOnce)), cell: "with no back-off {rate}"},
	},
	must: wants("eight nodes at half of NATS KV synced", beats(0.5, "rate", "nats synced:rate"), beats(0.5, "rate", "nats eager:rate")),
	aim:  wants("level with it", beats(1, "rate", "nats synced:rate"), beats(1, "rate", "nats eager:rate")),
}, {
	name: "adds", workload: "Unbounded adds a second, 256 in flight",
	measures: []*measure{{who: worldnode, run: adds, cell: "to 100 keys {few}, sets {fewSets}; each to a new key {many}, sets {manySets}"}},
	must:     wants("80% of plain writes", beats(0.8, "few", "fewSets"), beats(0.8, "many", "manySets")),
	aim:      wants("the same", beats(1, "few", "fewSets"), beats(1, "many", "manySets")),
}, {
	name: "counters", workload: "Join after a million adds to 100 counters",
	measures: []*measure{{who: worldnode, run: joinCounters, cell: "{ms} ms; fresh {fresh} ms"}},
	must:     wants("within 2× of 100 fresh keys", within(2, "ms", "fresh")),
	aim:      wants("1.1×", within(1.1, "ms", "fresh")),
}, {
	name: "dig", workload: "One cell edit, until another node's raycast sees it, in a full 32³ chunk, p50",
	measures: []*measure{{who: worldnode, run: digging, cell: "{p50} ms"}},
	must:     wants("5 ms", atMost(5, "p50")),
	aim:      wants("2 ms", atMost(2, "p50")),
}, {
	name: "cells", workload: "Join a map with a million cells, edited 4,096 a call",
	measures: []*measure{{who: worldnode, run: joinCells, cell: "in blocks {bytes} bytes a cell, {s} s; scattered {scatteredBytes} bytes, {scatteredS} s"}},
	must:     wants("16 bytes a cell, and 3 s", atMost(16, "bytes"), atMost(3, "s"), atMost(16, "scatteredBytes"), atMost(3, "scatteredS")),
	aim:      wants("4 bytes", atMost(4, "bytes"), atMost(4, "scatteredBytes")),
}, {
	name: "realtime", workload: "Realtime, game to game, 8 players at 30 Hz, p50",
	measures: []*measure{
		{who: worldnode, run: realtime, cell: "{p50} ms, {lost} lost"},
		{who: "nats core", run: realtimeNATS, cell: "core {p50} ms, {lost} lost"},
	},
	must: wants("within 3× of core NATS, none lost", within(3, "p50", "nats core:p50"), atMost(0, lost)),
	aim:  wants("2×", within(2, "p50", "nats core:p50")),
}, {
	name: "crowd", workload: "One node in a room of 64 at 30 Hz, its game attached",
	measures: []*measure{roomOf64},
	must:     wants("0.2 core, 80 MiB", atMost(0.2, "cores"), atMost(80, "MiB")),
	aim:      wants("0.1 core", atMost(0.1, "cores")),
}, {
	name: "disturbed", workload: "Realtime p99 while another member cold-joins or pulls a large blob",
	measures: []*measure{{who: worldnode, run: disturbed, cell: "quiet {quiet} ms; join {join}, blob {blob}; if the newcomer yields the cores, {joinAside} and {blobAside}; {lost} skipped"}},
	must:     wants("within 3× of quiet", within(3, "join", "quiet"), within(3, "blob", "quiet")),
	aim:      wants("1.5×", within(1.5, "join", "quiet"), within(1.5, "blob", "quiet")),
}, {
	name: "idle", workload: "An idle sidecar",
	measures: []*measure{{who: worldnode, run: idle, cell: "{MiB} MiB, {percent}% of a core"}},
	must:     wants("35 MiB, 0.3% of a core", atMost(35, "MiB"), atMost(0.3, "percent")),
	aim:      wants("25 MiB", atMost(25, "MiB")),
}, {
	name: "host", workload: "A host with 200 rooms, 10 of them busy",
	measures: []*measure{{who: worldnode, run: manyRooms, cell: "{MiB} MiB, {cores} core"}},
	must:     wants("400 MiB", atMost(400, "MiB")),
	aim:      wants("200 MiB", atMost(200, "MiB")),
}, {
	name: "guests", workload: "A host with 200 guests in rooms of 8 at 30 Hz",
	measures: []*measure{
		{who: worldnode, run: guests(guestHost), cell: guestFigures},
		{who: "colyseus state", run: guests(colyseusServer("state")), cell: "as state, " + guestFigures},
		{who: "colyseus broadcast", run: guests(colyseusServer("broadcast")), cell: "as broadcasts, " + guestFigures},
	},
	must: wants("1 core, 300 MiB, 29 Hz", atMost(1, "cores"), atMost(300, "MiB"), atLeast(29, "Hz")),
	aim:  wants("below Colyseus in p50, p99 and cores: as state, and then as broadcasts", append(below("colyseus state"), below("colyseus broadcast")...)...),
}, {
	name: "open", workload: "Opening a folder of 1,000,000 keys, until ready",
	measures: []*measure{{who: worldnode, run: openFolder, cell: "{s} s; first read {read} s"}},
	must:     wants("1 s", atMost(1, "s")),
	aim:      wants("0.3 s", atMost(0.3, "s")),
}, {
	name: "year-download", workload: "A newcomer's download after a year of play, once the room is compacted",
	measures: []*measure{agedRoom},
	cell:     "{MB} MB; fresh {freshMB} MB, so {perErased} bytes an erased key; the goals come to {mustMB} and {aimMB} MB",
	must:     wants("1.5× a fresh room of the live keys, plus 30 bytes an erased key", within(1, "MB", "mustMB")),
	aim:      wants("1.1×, plus 10 bytes", within(1, "MB", "aimMB")),
}, {
	name: "year-join", workload: "Its time until it can play",
	measures: []*measure{agedRoom},
	cell:     "{s} s; fresh {freshS} s",
	must:     wants("within 2× of that fresh room", within(2, "s", "freshS")),
	aim:      wants("1.2×", within(1.2, "s", "freshS")),
}, {
	name: "year-reads", workload: "In that room: list 100,000 keys, list five, watch them all, and load their map",
	measures: []*measure{agedRoom},
	cell:     "{list}, {few}, {watch} and {load} ms; fresh {listFresh}, {fewFresh}, {watchFresh} and {loadFresh} ms",
	must:     wants("within 1.5× of that fresh room", readsWithin(1.5, "")...),
	aim:      wants("the same, within 1.1×", readsWithin(1.1, "")...),
}, {
	name: "year-uncompacted", workload: "The same, before the room is compacted",
	measures: []*measure{agedRoom},
	cell:     "{listBefore}, {fewBefore}, {watchBefore} and {loadBefore} ms; fresh {listFresh}, {fewFresh}, {watchFresh} and {loadFresh} ms",
	must:     wants("within 1.5× of that fresh room", readsWithin(1.5, "Before")...),
	aim:      wants("the same, within 1.1×", readsWithin(1.1, "Before")...),
}, {
	name: "year-disk", workload: "That room's data folders",
	measures: []*measure{agedRoom},
	cell:     "the owner's {ownerDisk} MB, a member's {memberDisk} MB; fresh {freshDisk} MB; {diskBefore} MB before a compaction of {compactS} s",
}, {
	name: "stalls", workload: "The longest wait of a durable write, at a million commits",
	measures: []*measure{{who: worldnode, run: stalls, cell: "ban {ban} ms, undo {undo}, table change {table}, compaction {compact}; quiet {quiet}, a bare sync {disk}; they take {banS}, {undoS}, {tableS} and {compactS} s"}},
	must:     wants("100 ms", atMost(100, "ban"), atMost(100, "undo"), atMost(100, "table"), atMost(100, "compact")),
	aim:      wants("20 ms", atMost(20, "ban"), atMost(20, "undo"), atMost(20, "table"), atMost(20, "compact")),
}, {
	name: "save", workload: "Loading a save of a million keys",
	measures: []*measure{{who: worldnode, run: loadSave, cell: "as a new room {new} MiB, {newS} s; over one in which every key differs {back} MiB, {backS} s; saving {save} MiB, {saveS} s"}},
	must:     wants("300 MiB", atMost(300, "new"), atMost(300, "back")),
	aim:      wants("150 MiB", atMost(150, "new"), atMost(150, "back")),
}}

// below bounds the guests' latency and their host's processor time by another server's.
func below(who string) (bounds []bound) {
	for _, figure := range []string{"p50", "p99", "cores"} {
		bounds = append(bounds, within(1, figure, who+":"+figure))
	}
	return bounds
}

// readsWithin bounds each of the reads of a year-old room, by the suffix of their figures.
func readsWithin(times float64, suffix string) (bounds []bound) {
	for _, read := range []string{"list", "few", "watch", "load"} {
		bounds = append(bounds, within(times, read+suffix, read+"Fresh"))
	}
	return bounds
}
