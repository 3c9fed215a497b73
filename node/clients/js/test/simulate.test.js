// Game logic on a host: the program of docs/guides/host-logic.md under --exec, and simulate() itself.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bundle, cli, codeBlocks, enter, eventually, folder, root, startNode, wn } from "./client.js";

const guide = readFileSync(join(root, "docs/guides/host-logic.md"), "utf8");
const blocks = (language) => codeBlocks(guide, language);

async function player(t, invite) {
  const world = await enter(t, await startNode(t));
  await world.call("room.join", { invite });
  return world;
}

test("the guide's shop, under host --exec", async (t) => {
  const dir = folder();
  writeFileSync(join(dir, "logic.mjs"), blocks("js")[0].replace("worldnode/node", bundle));
  writeFileSync(join(dir, "routes.toml"), blocks("toml")[1]);
  const args = ["--room", "Castle", "--routes", join(dir, "routes.toml"), "--exec", `cd "${dir}" && "${process.execPath}" logic.mjs`];
  const host = await startNode(t, { command: "host", args });
  const [ana, bo] = await Promise.all([player(t, host.invite), player(t, host.invite)]);
  await bo.call("map.enter", { map: "cave" });
  const merchant = (world) => world.entry("world:bots:pos:merchant");
  await eventually("a merchant in each map", () => [ana, bo].every((world) => merchant(world)?.writer === host.member && merchant(world).value[0] > 0.2));

  const gold = `player:gold:${ana.member}`;
  await assert.rejects(ana.set(gold, 1000), { reason: "forbidden" });
  cli(host.data, "add", gold, "70");
  const buy = async (world, value) => (await world.call("message.request", { to: "simulator", name: "buy", value })).value;
  assert.deepEqual((await Promise.all([1, 2, 3].map(() => buy(ana, "sword")))).sort(), ["sold", "sold", "you cannot afford that"]);
  assert.deepEqual([ana.get(gold), ana.get(`player:bag:${ana.member}:sword`)], [10, 2]);
  assert.deepEqual([await buy(bo, "potion"), await buy(ana, "constructor"), await buy(ana, { a: 1 })], ["you cannot afford that", "that is not for sale", "that is not for sale"]);
});

test("simulate", async (t) => {
  const host = await startNode(t, { command: "host", args: ["--guests", "127.0.0.1:0"] });
  const options = { data: host.data, room: host.room };
  const ana = await player(t, host.invite);

  await t.test("follows players and guests from map to map, but not tools", async (t) => {
    const running = new Set();
    const stop = new AbortController();
    const simulation = wn.simulate((world, signal) => {
      const { map } = world;
      running.add(map);
      signal.addEventListener("abort", () => running.delete(map));
    }, { ...options, signal: stop.signal });
    const runs = (...maps) => eventually(maps.join(), () => [...running].sort().join() === maps.join());
    await runs("default");

    const tool = await wn.attach(host.data, { game: false });
    const guest = await wn.connect({ host: host.guests, invite: host.invite, storage: wn.folderStorage(folder()) });
    t.after(() => [tool, guest].forEach((world) => world.close()));
    await Promise.all([tool, guest].map((world) => world.call("room.enter")));
    await Promise.all([tool.call("map.enter", { map: "attic" }), guest.call("map.enter", { map: "barn" }), ana.call("map.enter", { map: "cave" })]);
    await runs("barn", "cave");
    guest.close();
    await runs("cave");

    await tool.call("node.set_willing", { willing: false });
    await runs();
    await tool.call("node.set_willing", { willing: true });
    await runs("cave");

    stop.abort();
    await simulation;
    assert.equal(running.size, 0);
  });

  await t.test("fails with its logic, and says how it should be started", async () => {
    await assert.rejects(wn.simulate(async () => assert.fail("no wolves"), options), /no wolves/);
    await assert.rejects(wn.simulate(() => {}, { ...options, room: "Nowhere" }), { reason: "not_found" });
    await assert.rejects(wn.simulate(() => {}, { data: "", room: "" }), /host --exec/);
  });
});
