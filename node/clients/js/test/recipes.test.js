// Runs the JavaScript of docs/guides/shared-state.md, as two peers of a room that a third member hosts.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { codeBlocks, enter, eventually, record, root, startNode } from "./client.js";

const guide = readFileSync(join(root, "docs/guides/shared-state.md"), "utf8");
const blocks = (language) => codeBlocks(guide, language);
const load = (code) => import(`data:text/javascript,${encodeURIComponent(code)}`);

const [opening, ...files] = blocks("js");
const closing = files.pop();
const runOn = async (world, code) => (await load(`export default async (world) => {\n${code}}`)).default(world);
const { counter, chest, trade, crafting, sword, digging, chat } = Object.fromEntries(
  await Promise.all(files.map(async (code) => [code.match(/^\/\/ (\w+)\.mjs/)[1], await load(code)])),
);

const bag = (world, item) => `bag:${world.member}:${item}`;
const outcomes = async (calls) => (await Promise.allSettled(calls)).map(({ reason }) => reason?.reason ?? "ok").sort();

test("the recipes of the guide to shared state", async (t) => {
  const [host, ana, bo] = await Promise.all([0, 1, 2].map(async () => enter(t, await startNode(t))));
  await host.call("room.create", { name: "Castle", routes: blocks("toml")[0] });
  await host.call("member.set_host", { member: host.member, host: true });
  await host.chunks().setManifest({ chunk_size: 8 });
  await host.chunks().put([0, 0, 0], { layers: [{ dim: [8, 1, 8], palette: [{ solid: true }], fill: 1 }] });
  const { invite } = await host.call("invite.create");
  const players = [ana, bo];
  await Promise.all(players.map((world) => world.call("room.join", { invite })));
  const both = (act) => players.map(act);
  const allSee = (want) => eventually(JSON.stringify(want), () => {
    [host, ana, bo].forEach((world) => assert.deepEqual(Object.fromEntries(Object.keys(want).map((key) => [key, world.get(key)])), want));
    return true;
  });
  const held = (item) => (ana.get(bag(ana, item)) ?? 0) + (bo.get(bag(bo, item)) ?? 0);
  const isSolid = async (world, [x, y, z]) => (await world.call("collision.point", { at: [x + 0.5, y + 0.5, z + 0.5] })).hit;

  await t.test("a counter keeps every add, and its last gold is spent once", async () => {
    await assert.rejects(runOn(ana, opening), { reason: "out_of_range" });
    await Promise.all(both((world) => Promise.all(Array.from({ length: 100 }, () => counter.earn(world, 1)))));
    await allSee({ "state:gold": 200, "state:score": 10 });
    assert.deepEqual(await outcomes(both((world) => counter.spend(world, 150))), ["ok", "out_of_range"]);
    assert.deepEqual(both(counter.gold), [50, 50]);
  });

  await t.test("a chest gives its last potion to one player", async () => {
    ana.add(bag(ana, "potion"), 1);
    await chest.put(ana, "potion", 1);
    assert.deepEqual(await outcomes(both((world) => chest.take(world, "potion", 1))), ["ok", "out_of_range"]);
    assert.deepEqual([held("potion"), ...both((world) => world.get("state:chest:potion"))], [1, 0, 0]);
  });

  await t.test("a trade moves goods between bags that only their owners may write", async () => {
    await assert.rejects(bo.add(bag(ana, "gold"), 1), { reason: "forbidden" });
    await Promise.all([ana.add(bag(ana, "bow"), 1), bo.add(bag(bo, "gold"), 5)]);
    await trade.offer(ana, "bow", 8);
    await assert.rejects(trade.buy(bo, ana.member, "bow", 8), { reason: "out_of_range" });
    bo.add(bag(bo, "gold"), 15);
    assert.deepEqual(await outcomes([0, 1].map(() => trade.buy(bo, ana.member, "bow", 8))), ["ok", "out_of_range"]);
    await allSee({ [`state:till:${ana.member}`]: 8 });
    assert.deepEqual(await Promise.all([trade.collect(ana), trade.collect(ana)]), [true, false]);
    await allSee({ [bag(ana, "bow")]: 0, [bag(ana, "gold")]: 8, [bag(bo, "bow")]: 1, [bag(bo, "gold")]: 12 });
  });

  await t.test("crafting takes every ingredient or none", async () => {
    ana.batch([{ key: bag(ana, "wood"), add: 5 }, { key: bag(ana, "iron"), add: 1 }]);
    assert.deepEqual(await outcomes([0, 1].map(() => crafting.craft(ana, "axe"))), ["ok", "out_of_range"]);
    await allSee({ [bag(ana, "wood")]: 3, [bag(ana, "iron")]: 0, [bag(ana, "axe")]: 1 });
  });

  await t.test("one player gets the sword, and only that one can drop it", async () => {
    const got = await Promise.all(both(sword.pickUp));
    assert.deepEqual(got.toSorted(), [false, true]);
    const [winner, loser] = got[0] ? [ana, bo] : [bo, ana];
    assert.deepEqual([await sword.drop(loser), loser.get("state:sword"), await sword.drop(winner)], [false, winner.member, true]);
    await allSee({ "state:sword": undefined });
  });

  await t.test("a cell that two players dig gives one stone", async () => {
    await Promise.all(both((world) => digging.dig(world, [1, 0, 1])));
    assert.deepEqual([held("stone"), await isSolid(ana, [1, 0, 1]), await isSolid(bo, [1, 0, 1]), await isSolid(bo, [2, 0, 1])], [1, false, false, true]);
  });

  await t.test("a chat gives its latest lines first, and they expire", async () => {
    const expired = record(bo, "change", ({ changes }) => changes.filter(({ expired }) => expired));
    await chat.say(ana, "brief", 1);
    await Promise.all(["one", "two", "three"].map((text) => chat.say(ana, text)));
    await eventually("the expiry", () => expired.flat().length === 1 && bo.keys("state:chat:").length === 3);
    assert.deepEqual(await chat.latest(bo, 2), ["three", "two"].map((text) => ({ writer: ana.member, text })));
  });

  await t.test("each does across a split what the guide says", async () => {
    await Promise.all([host.add("state:chest:elixir", 1), host.add(bag(host, "ring"), 1), bo.add(bag(bo, "wood"), 2), bo.add(bag(bo, "iron"), 1)]);
    await trade.offer(host, "ring", 8);
    const stall = `state:stall:${host.member}:ring:8`;
    await allSee({ "state:chest:elixir": 1, [stall]: 1, [bag(bo, "iron")]: 1 });
    const losers = [];
    both((world) => sword.onLost(world, (by) => losers.push([world.member, by])));

    await bo.call("node.block", { members: [host.member, ana.member] });
    const play = (world) => Promise.all([
      counter.spend(world, 50), chest.take(world, "elixir", 1), trade.buy(world, host.member, "ring", 8), sword.pickUp(world),
      digging.dig(world, [3, 0, 3]), digging.dig(world, [world === ana ? 4 : 5, 0, 3]),
    ]);
    const alone = Promise.all([play(bo), crafting.craft(bo, "axe")]);
    await Promise.all([play(ana), counter.earn(bo, 7), chat.say(bo, "anyone?")]);
    await chat.say(ana, "Bo?");
    await eventually("the hole", async () => !(await isSolid(bo, [5, 0, 3])));
    assert.deepEqual([counter.gold(ana), counter.gold(bo), bo.has("state:sword")], [0, 57, false], "only the smaller side waits");
    await alone;
    assert.deepEqual(both((world) => world.get("state:sword")), [ana.member, bo.member]);

    await bo.call("node.block", { members: [] });
    await allSee({ "state:gold": -43, "state:chest:elixir": -1, [stall]: -1, [`state:till:${host.member}`]: 16, "state:sword": bo.member, [bag(bo, "axe")]: 1 });
    await eventually("the loser to be told", () => losers.length > 0);
    assert.deepEqual([losers, held("elixir"), held("ring"), held("stone")], [[[ana.member, bo.member]], 2, 2, 5]);
    await eventually("the holes", async () => !(await Promise.all([3, 4, 5].flatMap((x) => both((world) => isSolid(world, [x, 0, 3]))))).includes(true));
    assert.deepEqual((await chat.latest(ana, 2)).map(({ text }) => text).sort(), ["Bo?", "anyone?"]);
  });

  await t.test("with decisions bound to the host, a player who is cut off is refused, and still earns", async () => {
    await runOn(host, closing);
    await eventually("the setting", async () => (await bo.call("room.status")).failover === "host");
    await bo.call("node.block", { members: [host.member, ana.member] });
    await counter.earn(bo, 100);
    await assert.rejects(counter.spend(bo, 1), { reason: "unreachable" });
    assert.equal(counter.gold(bo), 57);
  });
});
