import assert from "node:assert/strict";
import { cpSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGuestHost } from "../../../../testnet/js/guests.js";
import { enter, eventually, folder, record, startNode, wn } from "./client.js";

/** Connects as a guest until the test ends, and enters its room. A new folder is a new player. */
async function visit(t, host, { dir = folder(), ...options } = {}) {
  const world = await wn.connect({ host: host.address, storage: wn.folderStorage(dir), ...options });
  t.after(() => world.close());
  return Object.assign(world, { dir, place: await world.call("room.enter") });
}

const endOf = (world) => new Promise((resolve) => world.on("connection", ({ state, error }) => state === "closed" && resolve(error)));

/** Checks that nothing dials the host for longer than a guest's first two pauses. */
async function staysAway(host) {
  const { dials } = host;
  await sleep(1600);
  assert.equal(host.dials, dials);
}

describe("a guest", { concurrency: true }, () => {
  test("plays beside a member who has a node, with blobs, chunks and collision", async (t) => {
    const host = await startGuestHost(t);
    const ana = await enter(t, await startNode(t));
    await ana.call("room.join", { invite: host.invite() });
    const bo = await visit(t, host, { invite: host.invite("--role", "mod"), name: "Bo" });
    assert.deepEqual([bo.room, bo.role], [ana.room, "mod"]);

    await bo.set("world:assets:tiles", await bo.blobs.put(Uint8Array.of(1, 2, 3)));
    await eventually("the link", () => ana.has("world:assets:tiles"));
    assert.equal(ana.entry("world:assets:tiles").writer, bo.member);
    assert.deepEqual(await ana.blobs.get(ana.get("world:assets:tiles")), Uint8Array.of(1, 2, 3));
    await ana.set("state:note", await ana.blobs.put("hi"));
    assert.equal(Buffer.from(await bo.blobs.get(await eventually("the note", () => bo.get("state:note")))).toString(), "hi");

    const loaded = record(bo, "chunk.loaded");
    await bo.chunks().put([0, 0, 0], { layers: [{ dim: [8, 3, 8], palette: [{ solid: true }], fill: 1 }] });
    assert.deepEqual((await bo.chunks().get([0, 0, 0])).layers[0].dim, [8, 3, 8]);
    assert.ok(await bo.chunks().collision([0, 0, 0]));
    assert.deepEqual((await bo.call("collision.raycast", { from: [1, 9, 1], to: [1, -9, 1] })).point, [1, 3, 1]);
    await bo.call("stream.focus", { position: [1, 4, 1], near: 0, far: 0, payload: "json" });
    await eventually("the chunk", () => loaded[0]?.chunk);

    assert.ok(await bo.update(["state:chest"], () => [{ key: "state:chest", value: "sword" }]));
    assert.equal((await ana.call("member.list")).members.find(({ member }) => member === bo.member).name, "Bo");
    await assert.rejects(bo.call("room.create", { name: "Mine" }), { reason: "forbidden" });
    await assert.rejects(bo.set("state:big", new Uint8Array(2 << 20)), { reason: "too_large", message: /blobs/ });
    await assert.rejects(bo.set("state:big", new Uint8Array((2 << 20) - 100)), { reason: "too_large" }); // by the host, which reads a frame of this size
    await bo.set("state:still-connected", 1);
  });

  test("is the same member in the same map after the host's restart, and after its own", async (t) => {
    const host = await startGuestHost(t);
    const invite = host.invite("--uses", "1");
    const world = await visit(t, host, { invite });
    const { member, dir } = world;
    await world.call("map.enter", { map: "cave" });
    await Promise.all([world.set("world:sky:torch", 1), world.set(`player:pos:${member}`, [1, 2])]);

    for (const signal of ["SIGKILL", "SIGTERM"]) {
      const states = record(world, "connection", ({ state }) => state);
      await host.stop(signal);
      await host.start();
      await eventually("the return", () => states.length === 2);
      assert.deepEqual([states, world.member, world.map], [["reconnecting", "open"], member, "cave"]);
      assert.deepEqual((await world.call("get", { key: `player:pos:${member}` })).value, [1, 2]);
    }
    await world.blobs.put("the credential is still good for HTTP");
    world.close();

    for (const options of [{ invite }, {}, { host: host.address.replace("ws", "http").replace("v1", "") }]) {
      const again = await visit(t, host, { dir, ...options });
      assert.deepEqual([again.member, again.map, again.place.map, again.get("world:sky:torch")], [member, "cave", "cave", 1]);
      again.close();
    }
    await assert.rejects(visit(t, host, { invite }), { reason: "invite_spent" });
    if (process.platform !== "win32") {
      assert.deepEqual(readdirSync(dir).map((name) => statSync(join(dir, name)).mode & 0o777), [0o600, 0o600]);
    }
  });

  test("stays a member of each of a host's rooms", async (t) => {
    const host = await startGuestHost(t);
    host.cli("room", "create", "Arena");
    const castle = await visit(t, host, { invite: host.invite() });
    const { dir } = castle;
    const arena = await visit(t, host, { dir, invite: host.cli("invite", "--room", "Arena").invite });
    assert.deepEqual([arena.place.name, (await visit(t, host, { dir })).member], ["Arena", arena.member]);
    const pasted = `Come on down 1 more time: "${host.invite().toUpperCase().replace(/.{20}/g, "$&\n")}"`;
    assert.equal((await visit(t, host, { dir, invite: pasted })).member, castle.member);
    await assert.rejects(visit(t, host, { dir, invite: "wn1aaaa" }), { reason: "invalid" });
    assert.equal((await visit(t, host, { dir })).member, castle.member);
  });

  test("who is banned is told, and stays away", async (t) => {
    const host = await startGuestHost(t);
    const world = await visit(t, host, { invite: host.invite() });
    const ended = endOf(world);
    host.cli("member", "ban", world.member, "--room", "Castle");
    assert.equal((await ended).reason, "banned");
    await staysAway(host);
    await assert.rejects(visit(t, host, { dir: world.dir, invite: host.invite() }), { reason: "banned" });
    host.cli("member", "unban", world.member, "--room", "Castle");
    assert.equal((await visit(t, host, { dir: world.dir })).member, world.member);
  });

  test("whose host has lost its room is told, stays away, and keeps its credential", async (t) => {
    const host = await startGuestHost(t);
    const { data } = host.node;
    const world = await visit(t, host, { invite: host.invite() });
    const ended = endOf(world);
    await host.stop();
    await host.start(folder());
    assert.equal((await ended).reason, "not_found");
    await staysAway(host);
    await assert.rejects(visit(t, host, { dir: world.dir }), { reason: "not_found", message: /invite/ });
    await host.stop();
    await host.start(data);
    assert.equal((await visit(t, host, { dir: world.dir })).member, world.member);
  });

  test("whom a restored host has never met is told, and can start again with an invite", async (t) => {
    const host = await startGuestHost(t);
    const [invite, backup] = [host.invite(), folder()];
    await host.stop("SIGTERM");
    cpSync(host.node.data, backup, { recursive: true });
    await host.start();
    const world = await visit(t, host, { invite });
    const ended = endOf(world);
    await host.stop();
    await host.start(backup);
    assert.equal((await ended).reason, "unauthorized");
    await staysAway(host);
    const again = await visit(t, host, { dir: world.dir, invite });
    assert.equal((await visit(t, host, { dir: world.dir })).member, again.member);
  });

  test("with too many tabs loses the oldest, which does not fight back", async (t) => {
    const host = await startGuestHost(t);
    const first = await visit(t, host, { invite: host.invite() });
    const ended = endOf(first);
    for (let i = 0; i < 4; i++) {
      await visit(t, host, { dir: first.dir });
    }
    assert.equal((await ended).reason, "too_many");
    await staysAway(host);
  });

  test("finds that its line has died, and makes another", async (t) => {
    const host = await startGuestHost(t);
    const options = { dir: folder(), invite: host.invite(), timeout: 700 };
    const world = await eventually("a handshake within the timeout", () => visit(t, host, options));
    host.freeze();
    await assert.rejects(world.set("state:lost", 1), { reason: "disconnected", message: /stopped answering/ });
    await eventually("the return", () => world.set("state:back", 1));
  });

  test("is told what is wrong with its settings before an invite is used up", async (t) => {
    const host = await startGuestHost(t);
    const invite = host.invite("--uses", "1");
    const file = join(folder(), "file");
    writeFileSync(file, "");
    const full = { getItem: () => null, setItem: () => Promise.reject(new Error("the quota is exceeded")) };
    await assert.rejects(visit(t, host), { reason: "unauthorized", message: /needs an invite/ });
    await assert.rejects(visit(t, host, { invite, host: "play.example" }), { reason: "invalid", message: /wss:/ });
    await assert.rejects(visit(t, host, { invite, dir: file }), { reason: "failed", message: /cannot be kept/ });
    await assert.rejects(visit(t, host, { invite, storage: full }), { reason: "failed", message: /quota.*storage/ });
    assert.equal(host.dials, 0);
    await visit(t, host, { invite });
  });
});
