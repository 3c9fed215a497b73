// Adds, decisions, versions and lifetimes, as the mirror shows them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { WebSocket } from "ws";
import { enter, eventually, random, record, startNode, twoMembers, wn } from "./client.js";

const key = "state:gold";
const times = (count, act) => Promise.all(Array.from({ length: count }, (_, i) => act(i)));
const told = (world) => record(world, "change", () => world.get(key));

test("however changes and answers interleave, each own add is shown once and the others' catch up", () => {
  const [own, other] = [1, 1000];
  for (let seed = 0; seed < 100; seed++) {
    const below = random(seed);
    const mirror = new wn.Mirror([""]);
    const entry = (value, writer) => ({ key, value, channel: "durable", writer });
    // A node takes requests in order. Its changes may run ahead of its answers, and behind the answer to a get.
    const [requests, changes, answers] = [[], [], []];
    let [stored, made, before, heard] = [0, 0, 0, 0];
    const receive = () => {
      const change = changes.shift();
      if (change) {
        heard = change.value;
        mirror.changed("", below(8) > 0 ? { changes: [change] } : { first: true, snapshot: true, changes: [change] });
        mirror.loaded("");
        requests.push(...mirror.takeChecks());
      }
    };
    const steps = [
      () => {
        requests.push({ ...entry(null, "ana"), add: own });
        mirror.propose([requests.at(-1)]);
        made += own;
      },
      () => changes.push(entry((stored += other), below(2) ? "bo" : "ana")), // a counter's writer is its newest adder
      () => {
        const request = requests.shift();
        if (request?.add) {
          changes.splice(changes.length - (below(2) && changes.length > 0), 1, entry((stored += own), "ana")); // adds can share a commit
          const value = stored;
          answers.push(() => heard >= value && mirror.settle([request], "accepted"));
        } else if (request) {
          const value = stored;
          answers.push(() => request.answer(entry(value, "bo")));
        }
      },
      receive,
      () => answers[0]?.() && answers.shift(),
    ];
    const check = () => {
      const shown = mirror.table.entries.get(key)?.value ?? 0;
      assert.ok(shown % other === made && shown >= before, `seed ${seed}: ${shown} is shown after ${before}, with ${made} own adds`);
      before = shown;
    };
    for (let i = 0; i < 200; i++) {
      steps[below(steps.length)]();
      check();
    }
    while (requests.length + changes.length + answers.length > 0) {
      steps[2 + below(3)]();
      check();
    }
    assert.equal(before, stored, `seed ${seed}`);
  }
});

test("an update is given no values that never stood together, and is not tried again once its outcome is open", async () => {
  // A gem moves from left to right just after the first read.
  let [reads, batches] = [0, 0];
  const updates = new wn.Updates({
    moves: 0,
    async ask(method, { key }) {
      if (method === "batch") {
        throw new wn.WorldError(batches++ === 0 ? "conflict" : "unreachable", "");
      }
      const value = Number(key === (reads++ === 0 ? "left" : "right"));
      return { found: true, value, version: `${key} ${value}` };
    },
  });
  const given = [];
  await assert.rejects(updates.run(["left", "right"], ({ left, right }) => (given.push([left, right]), [{ key: "left", value: 1 }])), { reason: "unreachable" });
  assert.deepEqual([given, batches], [[[0, 1], [0, 1]], 2]);
});

test("two members", async (t) => {
  const { owner, guest } = await twoMembers(t);
  const bothSee = (value) => eventually(`both to see ${value}`, () => owner.get(key) === value && guest.get(key) === value);
  const reset = async (value) => (await owner.set(key, value), bothSee(value));

  await t.test("see each add at once and once, and the other's adds while their own never stop", async () => {
    const [seen, other] = [told(guest), 1_000_000];
    let made = 0;
    const keepAdding = async () => {
      while (!(guest.get(key) >= 50 * other)) {
        const add = made++ % 2 ? guest.add(key, 1) : guest.batch([{ key, add: 1 }]);
        assert.equal(guest.get(key) % other, made);
        await add;
      }
    };
    await Promise.all([times(8, keepAdding), times(50, () => owner.add(key, other))]);
    await bothSee(50 * other + made);
    assert.deepEqual(seen, seen.toSorted((a, b) => a - b));
    assert.equal(seen.at(-1), 50 * other + made);
  });

  await t.test("get a message after the add that led to it, though their own adds cover the key", async () => {
    await reset(0);
    const behind = [];
    const stop = guest.on("message", ({ value }) => behind.push(guest.get(key) < value * 1e9));
    const adding = times(8, async () => {
      while (behind.length < 30) {
        await guest.add(key, 1);
      }
    });
    for (let i = 1; i <= 30; i++) {
      owner.add(key, 1e9);
      await owner.call("message.send", { to: "room", value: i });
    }
    await adding;
    stop();
    assert.deepEqual(behind, Array(30).fill(false));
  });

  await t.test("see a decision only when it is answered, and the same versions", async () => {
    await reset(10);
    const { version } = guest.entry(key);
    assert.deepEqual([version.length, owner.entry(key).version], [16, version]);
    const seen = told(guest);
    const decisions = [guest.batch([{ key, value: 20 }], { expect: [{ key, version }] }), guest.add(key, -15, { min: 0 })];
    assert.deepEqual([guest.get(key), guest.entry(key).version], [10, version]);
    assert.deepEqual([(await Promise.all(decisions))[1], guest.get(key)], [{ value: 5 }, 5]);
    await assert.rejects(guest.batch([{ key, value: 0 }], { expect: [{ key, version }] }), { reason: "conflict" });
    await assert.rejects(guest.add(key, 1, { max: 5 }), { reason: "out_of_range" });
    await assert.rejects(guest.batch([{ key, value: 0 }], { expect: [{ key, version: "seven" }] }), { reason: "invalid" });
    assert.deepEqual(seen, [20, 5]);

    for (const write of [() => guest.set(key, 5), () => guest.add(key, 1)]) {
      const [before, written] = [guest.entry(key).version, write()];
      assert.equal(guest.entry(key).version, undefined);
      await written;
      assert.notEqual(guest.entry(key).version, before);
      assert.equal(guest.entry(key).version, (await guest.call("get", { key })).version);
    }
  });

  await t.test("have a refused add taken back, and no other", async () => {
    await reset(0);
    const refused = guest.batch([{ key, add: 100 }, { key: "world:settings:gravity", value: 0 }]);
    const [seen, later] = [told(guest), guest.add(key, 1)];
    await assert.rejects(refused, { reason: "forbidden" });
    await later;
    assert.deepEqual(seen, [101, 1]);
    for (const [value, amount, reason] of [["text", 1, "invalid"], [new wn.Double(1), 1, "invalid"], [1, 0.5, "invalid"], [2n ** 63n - 1n, 1, "out_of_range"]]) {
      guest.set(key, value);
      const add = guest.add(key, amount);
      assert.deepEqual(guest.get(key), value);
      await assert.rejects(add, { reason });
    }
    assert.deepEqual(await guest.add(key, -(2n ** 62n)), { value: 2n ** 62n - 1n });
  });

  await t.test("lose no update, and hear of no conflict", async () => {
    await reset(0);
    const refusals = record(guest, "write.rejected");
    const increment = (world) => world.update([key], (values) => [{ key, value: values[key] + 1 }]);
    await Promise.all([owner, guest].map((world) => times(30, () => increment(world))));
    await bothSee(60);
    assert.deepEqual(refusals, []);
  });

  await t.test("update what they have just written or decided", async () => {
    const seen = [];
    const double = (values) => (seen.push(values[key]), [{ key, value: 2 * values[key] }]);
    guest.set(key, 1);
    guest.add(key, 2);
    guest.add(key, 4, { max: 7 });
    await Promise.all([guest.update([key], double), guest.update([key], double)]);
    assert.deepEqual([seen, guest.get(key)], [[7, 14], 28]);
    assert.equal(await guest.update([key], async () => (await guest.update([key], double), [])), false);
  });

  await t.test("leave alone the map that they move to during an update", async () => {
    const update = guest.update(["world:sky:sun"], () => (guest.call("map.enter", { map: "cave" }), [{ key: "world:sky:sun", value: 1 }]));
    await assert.rejects(update, { reason: "no_room" });
    assert.equal((await guest.call("get", { key: "world:sky:sun" })).found, false);
  });

  await t.test("see a lifetime end, for a counter too", async () => {
    const erased = record(guest, "change", ({ changes }) => changes.filter(({ erased }) => erased).map(({ key, expired }) => [key, expired]));
    await Promise.all([guest.set(key, 1, { ttl_s: 1 }), guest.add(key, 1), guest.batch([{ key: "state:left", value: 1, ttl_s: 1 }])]);
    await eventually("the expiry", () => erased.flat().length === 2);
    assert.deepEqual(erased.flat().sort(), [[key, true], ["state:left", true]]);
  });
});

test("an add or an update whose answer is lost is not sent again", async (t) => {
  const node = await startNode(t);
  const witness = await enter(t, node);
  let socket;
  const world = await enter(t, node, { WebSocket: class extends WebSocket { constructor(url) { super(url); socket = this; } } });
  let tries = 0;
  const writes = [
    (deafen) => (deafen(), world.add(key, 1)),
    (deafen) => (deafen(), world.add(key, 1, { min: 0 })),
    (deafen) => world.update([key], () => (deafen(), tries++, [{ key, add: 1 }])),
  ];
  for (const [i, write] of writes.entries()) {
    const failed = assert.rejects(write(() => (socket.onmessage = null)), { reason: "disconnected" });
    await eventually("the write", () => witness.get(key) === i + 1);
    socket.terminate();
    await Promise.all([failed, once(socket, "close")]);
    await eventually("the return", () => world.state === "open");
    assert.deepEqual([(await world.call("get", { key })).value, world.get(key)], [i + 1, i + 1]);
  }
  assert.equal(tries, 1);
});
