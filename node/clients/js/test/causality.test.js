// Cause before effect: whatever a game is handed, its mirror already has the durable writes that led to it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, enter, eventually, record, startNode, twoMembers } from "./client.js";

const upTo = (count) => Array.from({ length: count }, (_, i) => i + 1);

/** Keys that sort first and fill several pages, so that a snapshot takes a while to reach the one that matters. */
const padding = (prefix) => upTo(3000).map((i) => ({ key: `${prefix}a:${i}`, value: i }));

/** Claims a name, waiting while it is taken. */
const claim = (world, name) => eventually("the claim", () => world.call("claim", { name }));

test("a message, a request and a reply come after the writes made before them, awaited or not", async (t) => {
  const { owner, guest } = await twoMembers(t);
  const behind = [];
  guest.on("message", ({ value, request }) => {
    behind.push(Math.max(0, value - (guest.get("state:asked") ?? 0)));
    if (request) {
      guest.set("state:answered", value);
      guest.notify("message.reply", { request, value });
    }
  });
  for (const i of upTo(40)) {
    owner.set("state:asked", 2 * i - 1);
    owner.notify("message.send", { to: "room", value: 2 * i - 1 });
    owner.set("state:asked", 2 * i);
    await owner.call("message.request", { to: guest.member, value: 2 * i });
    assert.equal(owner.get("state:answered"), 2 * i);
  }
  assert.deepEqual(behind, Array(80).fill(0));
});

test("players who count under a claim lose nothing, and the event has the count too", async (t) => {
  const { owner, guest } = await twoMembers(t);
  const seen = record(guest, "claim.changed", ({ holder }) => holder === guest.member && (guest.get("state:coins") ?? 0));
  const read = [];
  await Promise.all([owner, guest].map(async (world) => {
    for (let i = 0; i < 30; i++) {
      await claim(world, "purse");
      const coins = world.get("state:coins") ?? 0;
      read.push([world, coins]);
      world.set("state:coins", coins + 1);
      await world.call("release", { name: "purse" });
    }
  }));
  assert.deepEqual(read.map(([, coins]) => coins), upTo(60).map((i) => i - 1));
  const granted = read.filter(([world]) => world === guest).map(([, coins]) => coins);
  assert.deepEqual(seen.filter((coins) => coins !== false).filter((coins, i) => coins < granted[i]), []);
});

test("a game that enters a map is its simulator only once it has the map's keys", async (t) => {
  const { owner, guest } = await twoMembers(t);
  await owner.call("map.enter", { map: "cave" });
  await owner.batch([...padding("world:sky:"), { key: "world:sky:time", value: "dusk" }]);
  await owner.call("map.enter", { map: "default" });
  const offices = record(guest, "authority.changed", ({ map, simulator }) => map === "cave" && simulator === guest.member && [guest.get("world:sky:time")]);
  await guest.call("map.enter", { map: "cave" });
  assert.deepEqual(await eventually("the office", () => offices.find(Boolean)), ["dusk"]);
});

test("a lost connection ends offices, claims and requests, and the mirror is fresh before any comes back", async (t) => {
  const node = await startNode(t);
  const world = await enter(t, node);
  await world.batch([...padding("state:"), { key: "state:score", value: 1 }]);
  await world.call("claim", { name: "sword" });
  const requests = record(world, "message", ({ request }) => request);
  const ask = () => world.call("message.request", { to: "simulator", timeout_s: 60 });
  const unanswered = assert.rejects(ask(), { reason: "disconnected" });
  await eventually("the request", () => requests.length === 1);

  const told = [];
  const note = (what) => told.push(`${what} at ${world.get("state:score")}`);
  world.on("connection", ({ state }) => note(state));
  world.on("change", () => note("change"));
  world.on("authority.changed", ({ map, simulator }) => map === "" && note(simulator === world.member ? "simulator" : "no simulator"));
  world.on("claim.changed", ({ name, holder }) => note(`${name} ${holder ? "held" : "free"}`));
  await node.stop("SIGKILL");
  await unanswered;
  cli(node.data, "set", "state:score", "2");
  await startNode(t, { data: node.data });
  await eventually("the office", () => told.some((line) => line.startsWith("simulator")));
  assert.deepEqual(told, ["reconnecting at 1", "no simulator at 1", "sword free at 1", "open at 2", "change at 2", "simulator at 2"]);

  const answer = ask();
  await eventually("the next request", () => requests.length === 2);
  await assert.rejects(world.call("message.reply", { request: requests[0], value: "late" }), { reason: "not_found" });
  await world.call("message.reply", { request: requests[1], value: "right" });
  assert.equal((await answer).value, "right");
});

test("a script on a host that restarts never rolls back what the players counted meanwhile", async (t) => {
  let host = await startNode(t, { command: "host", args: ["--room", "Castle"] });
  const script = await enter(t, host);
  await script.batch(padding("state:"));
  const player = await enter(t, await startNode(t));
  await player.call("room.join", await script.call("invite.create").then(({ invite }) => ({ invite })));

  // Whichever game is the simulator counts the requests.
  for (const world of [script, player]) {
    world.on("write.rejected", () => {});
    world.on("message", ({ request }) => {
      const count = (world.get("state:count") ?? 0) + 1;
      world.set("state:count", count);
      world.notify("message.reply", { request, value: count });
    });
  }
  const counts = [];
  const stale = record(script, "authority.changed", ({ map, simulator }) => map === "" && simulator === script.member && script.get("state:count") < counts.at(-1));
  const askUntilAnsweredBy = (world) => eventually("an answer", async () => {
    const { from, value } = await player.call("message.request", { to: "room_simulator", timeout_s: 5 });
    counts.push(value);
    return from === world.member;
  });
  for (let restarts = 0; restarts < 3; restarts++) {
    await askUntilAnsweredBy(script);
    await host.stop();
    await askUntilAnsweredBy(player);
    await askUntilAnsweredBy(player);
    host = await startNode(t, { command: "host", data: host.data });
  }
  await askUntilAnsweredBy(script);
  assert.ok(!stale.includes(true), "the script was named simulator before it had the count");
  assert.deepEqual(counts.filter((count, i) => count <= counts[i - 1]), [], `the counts were ${counts}`);
});
