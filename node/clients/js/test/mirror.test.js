import assert from "node:assert/strict";
import { test } from "node:test";
import { enter, eventually, random, record, startNode, twoMembers, wn } from "./client.js";

const many = (prefix, count, value) => Array.from({ length: count }, (_, i) => ({ key: prefix + i, value }));
const brief = ({ changes }) => changes.map(({ key, value, erased }) => [key, erased ? "erased" : value]).sort();

test("in any order of writes, answers and snapshots, listeners can rebuild what readers see", () => {
  for (let seed = 0; seed < 300; seed++) {
    const below = random(seed);
    const mirror = new wn.Mirror(["", "k"]);
    const [confirmed, told, pending] = [new Map(), new Map(), []];
    const apply = (to, entries) => entries.forEach(({ key, value, erased }) => (erased ? to.delete(key) : to.set(key, value)));
    const entry = (key, value) => ({ key, value, channel: "durable", writer: "ana" });
    const write = (writer) => ({ ...entry(`k${below(6)}`, below(3)), writer, ...(below(3) === 0 && { value: null, erased: true }) });
    const commit = (changes) => (apply(confirmed, changes), mirror.changed("", { changes }));
    const steps = [
      () => commit([write("bo"), write("bo")]),
      () => (pending.push([write("ana")]), mirror.propose(pending.at(-1))),
      () => mirror.settle(pending.shift() ?? [], "refused"),
      () => [...commit(pending[0] ?? []), ...mirror.settle(pending.shift() ?? [], "accepted")],
      () => {
        apply(confirmed, [write("bo"), write("bo"), write("bo")]);
        assert.deepEqual(mirror.changed("", { first: true, snapshot: true, changes: [entry("abandoned", 1)] }), []);
        assert.deepEqual(mirror.changed("", { first: true, snapshot: true, changes: [...confirmed].map((pair) => entry(...pair)) }), []);
        return mirror.loaded("");
      },
    ];
    for (let i = 0; i < 100; i++) {
      const before = new Map(mirror.table.entries);
      for (const change of steps[below(steps.length)]()) {
        const newWriter = !change.erased && before.get(change.key)?.writer !== change.writer;
        assert.ok(newWriter || told.get(change.key) !== (change.erased ? undefined : change.value), `seed ${seed}: told of no difference`);
        apply(told, [change]);
      }
      const want = new Map(confirmed);
      apply(want, pending.flat());
      assert.deepEqual(told, want, `seed ${seed}`);
      assert.deepEqual(mirror.table.keys("k").map((key) => [key, mirror.table.entries.get(key).value]), [...want].sort(), `seed ${seed}`);
    }
  }
});

test("a write whose answer is late does not hide the write that follows it", () => {
  const mirror = new wn.Mirror([""]);
  const turn = (value, writer) => ({ key: "state:turn", value, channel: "durable", writer });
  const shown = () => mirror.table.entries.get("state:turn").value;
  const writes = [turn(1, "ana"), turn(2, "ana")];
  mirror.propose(writes);
  mirror.changed("", { changes: [turn(2, "bo")] });
  mirror.changed("", { changes: [turn(1, "ana")] });
  assert.equal(shown(), 2);
  mirror.changed("", { changes: [turn(2, "ana")] });
  assert.deepEqual(mirror.changed("", { changes: [turn(3, "bo")] }), [turn(3, "bo")]);
  assert.deepEqual([mirror.settle(writes, "accepted"), shown()], [[], 3]);
});

test("a commit and a snapshot of many pages are whole before a listener runs", async (t) => {
  const { owner, guest } = await twoMembers(t);
  const sizes = record(guest, "change", ({ changes, snapshot }) => [changes.length, guest.size, snapshot]);
  await owner.batch(many("world:sky:", 3000, "blue"));
  await owner.set("state:flag", 1);
  await eventually("both commits", () => guest.has("state:flag"));
  await guest.call("map.enter", { map: "cave" });
  await guest.call("map.enter", { map: "default" });
  assert.deepEqual(sizes, [[3000, 3000, false], [1, 3001, false], [3000, 1, true], [3000, 3001, true]]);
  const { version } = await owner.call("get", { key: "state:flag" });
  assert.deepEqual(guest.entry("state:flag"), { key: "state:flag", value: 1, channel: "durable", writer: owner.member, version });

  await guest.call("room.leave", { room: guest.room });
  assert.deepEqual([guest.size, guest.room, guest.map, guest.role], [0, "", "", ""]);
});

test("a mirror of several prefixes has only those, and loads them together", async (t) => {
  const node = await startNode(t);
  const writer = await enter(t, node);
  await writer.batch(["state:a", "state:b:c", "world:sky:sun", "presence:ana"].map((key) => ({ key, value: 1 })));
  const world = await wn.attach(node.data, { mirror: ["state:b:", "state:", "world:"] });
  t.after(() => world.close());
  const seen = record(world, "change", brief);
  await world.call("room.enter");
  await world.set("presence:bo", 1);
  assert.deepEqual(seen, [[["state:a", 1], ["state:b:c", 1], ["world:sky:sun", 1]]]);
  assert.deepEqual(world.keys("state:"), ["state:a", "state:b:c"]);
});

test("a write is read back at once, and told once", async (t) => {
  const world = await enter(t, await startNode(t));
  const seen = record(world, "change", brief);
  const door = { open: true };
  const writes = [world.set("state:door", 1), world.set("player:pos:me", 2), world.erase("state:door"), world.set("state:door", door)];
  door.open = false;
  assert.deepEqual(world.get("state:door"), { open: true });
  await Promise.all(writes);
  assert.deepEqual(seen.flat(), [["state:door", 1], ["player:pos:me", 2], ["state:door", "erased"], ["state:door", { open: true }]]);
  assert.deepEqual(world.keys().map((key) => world.entry(key).channel), ["realtime", "durable"]);
});

test("a listener's write goes after the write that it heard of", async (t) => {
  const world = await enter(t, await startNode(t));
  world.on("change", () => world.get("state:hp") > 100 && world.set("state:hp", 100));
  const seen = record(world, "change", brief);
  await world.set("state:hp", 250);
  assert.equal((await world.call("get", { key: "state:hp" })).value, 100);
  assert.deepEqual(seen.flat(), [["state:hp", 250], ["state:hp", 100]]);
});

test("a refused write is rolled back, and need not be awaited if someone listens", async (t) => {
  const { owner, guest } = await twoMembers(t);
  await owner.set("world:settings:gravity", 10);
  await eventually("the setting", () => guest.has("world:settings:gravity"));
  const seen = record(guest, "change", brief);
  const refusals = record(guest, "write.rejected", ({ key, reason }) => [key, reason, guest.get(key)]);

  guest.set("world:settings:gravity", 0); // the runner fails a test that leaves a rejection unhandled
  assert.equal(guest.get("world:settings:gravity"), 0);
  await eventually("the refusal", () => refusals.length > 0);
  await assert.rejects(guest.batch([{ key: "state:a", value: 1 }, { key: "world:settings:gravity", erase: true }]), { reason: "forbidden" });
  await assert.rejects(guest.set("state:when", new Date()), { reason: "invalid" });
  await assert.rejects(guest.set("state:huge", new Uint8Array(17 << 20)), { reason: "too_large" });

  assert.deepEqual(refusals, [
    ["world:settings:gravity", "forbidden", 10], ["state:a", "forbidden", undefined], ["state:when", "invalid", undefined], ["state:huge", "too_large", undefined],
  ]);
  assert.deepEqual(seen, [
    [["world:settings:gravity", 0]], [["world:settings:gravity", 10]],
    [["state:a", 1], ["world:settings:gravity", "erased"]], [["state:a", "erased"], ["world:settings:gravity", 10]],
  ]);
});
