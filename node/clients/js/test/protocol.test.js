import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import ts from "typescript";
import { enter, eventually, home, record, root, startNode, twoMembers, wn } from "./client.js";

/** Returns the rows, as cells, of the tables in docs/reference/protocol.md whose first heading is this. */
function rows(heading) {
  const tables = readFileSync(join(root, "docs/reference/protocol.md"), "utf8").split(/\r?\n\r?\n/).filter((block) => block.startsWith(`| ${heading} | Parameters |`));
  return tables.flatMap((table) => table.trim().split("\n").slice(2)).map((row) => row.split("|").slice(1));
}

/** Returns the names that a cell has in backquotes, less those inside brackets. */
function names(cell) {
  const quoted = [...cell.matchAll(/`([^`]*)`/g)].map(([, text]) => text.replace(/:.*/, (rest) => rest.replace(/^: \[.*\]|^:.*/, "")));
  return quoted.flatMap((text) => text.match(/[\w.]+/g) ?? []).filter((word) => word !== "or");
}

test("the types have every method, notification and field that the protocol documents", () => {
  const path = join(home, "src/protocol.ts");
  const program = ts.createProgram([path], { strict: true, types: [], lib: ["lib.es2023.d.ts"], moduleResolution: ts.ModuleResolutionKind.Bundler });
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)));
  const fields = (type) => (type.isUnion() ? type.types.flatMap(fields) : type.getProperties().map(({ name }) => name));

  for (const [table, heading, columns] of [["Methods", "Method", 2], ["Notifications", "Notification", 1]]) {
    const type = checker.getDeclaredTypeOfSymbol(exported.find(({ name }) => name === table));
    assert.deepEqual(new Set(fields(type)), new Set(rows(heading).flatMap(([first]) => names(first))));
    for (const [first, ...cells] of rows(heading)) {
      for (const name of names(first)) {
        const typed = checker.getTypeOfSymbol(type.getProperty(name));
        const parts = columns === 2 ? checker.getTypeArguments(typed) : [typed];
        cells.slice(0, columns).forEach((cell, i) => {
          const wanted = cell.includes("without") ? [] : names(cell);
          assert.deepEqual(wanted.filter((field) => !fields(parts[i]).includes(field)), [], `${name} lacks these`);
        });
      }
    }
  }
});

test("blobs, chunks and collision go over HTTP and come back as plain data", async (t) => {
  const world = await enter(t, await startNode(t));
  const link = await world.blobs.put(Uint8Array.of(1, 2, 3));
  await world.set("world:assets:tiles", link);
  assert.deepEqual(await world.blobs.get(world.get("world:assets:tiles")), Uint8Array.of(1, 2, 3));
  const part = await world.fetch("GET", `blobs/${link}`, { headers: { Range: "bytes=2-" } });
  assert.deepEqual([part.status, (await part.arrayBuffer()).byteLength], [206, 1]);

  await world.call("map.enter", { map: "caves/deep end" });
  const chunks = world.chunks();
  assert.deepEqual([await chunks.manifest(), await chunks.get([0, 0, 0])], [undefined, undefined]);
  await chunks.setManifest({ chunk_size: 8, spawn: [1, 1, 1] });
  assert.deepEqual((await chunks.manifest()).spawn, [1, 1, 1]);
  const properties = { seed: 2n ** 60n, scale: new wn.Double(2) };
  const stored = await chunks.put([0, 0, 0], { layers: [{ dim: [8, 1, 8], palette: [{ solid: true }], fill: 1 }], properties });
  await chunks.put([-1, 0, 0], await chunks.getBinary([0, 0, 0]));
  assert.deepEqual((await chunks.get([-1, 0, 0])).properties, properties);
  assert.deepEqual(await chunks.list({ min: [0, 0, 0] }), [stored]);
  await assert.rejects(chunks.put([0, 0, 0], { layres: [] }), { reason: "invalid", message: /layres/ });

  const boxes = [{ min: [0, 0, 0], max: [8, 1, 8] }];
  assert.deepEqual((await chunks.collision([0, 0, 0])).boxes, boxes);
  const loads = record(world, "chunk.loaded");
  world.notify("stream.focus", { position: new wn.Vec3(1, 1, 1), near: 0, far: 0, payload: "json" });
  await eventually("the chunk", () => loads.length > 0);
  assert.deepEqual([loads[0].collision.boxes, loads[0].chunk.properties], [boxes, properties]);
  const ray = await world.call("collision.raycast", { from: [2, 5, 2], to: [2, -5, 2] });
  assert.deepEqual([ray.point, ray.distance], [[2, 1, 2], 4]);

  await chunks.replace({ chunk_size: 8 }, [{ ...stored, coord: [5, 0, 0] }, stored]);
  await chunks.erase([0, 0, 0]);
  assert.deepEqual((await chunks.list()).map(({ coord }) => coord), [[5, 0, 0]]);
});

test("cells are built, dug and read", async (t) => {
  const world = await enter(t, await startNode(t));
  const [stone, rejected] = [{ id: 7, solid: true }, record(world, "write.rejected")];
  void world.setCells([{ at: [0, 0, 0], tile: stone }, { at: new wn.Vec3i(-1, 0, 0), tile: stone }]);
  void world.setCells([{ at: [0, 0, 0], tile: null }]);
  void world.setCells([{ at: [-1, 0, 0], tile: { id: 8 } }], { layer: "moss" });
  assert.deepEqual(await world.getCells([[0, 0, 0], [-1, 0, 0]]), [null, { id: 8 }]);
  assert.equal((await world.call("collision.point", { at: [-0.5, 0.5, 0.5] })).hit, true);
  await assert.rejects(world.setCells([{ at: [2 ** 40, 0, 0], tile: null }]), { reason: "out_of_range" });
  assert.deepEqual(rejected.map(({ method }) => method), ["cells.set"]);
});

test("a write of a chunk that has changed since it was read is a conflict", async (t) => {
  const chunks = (await enter(t, await startNode(t))).chunks();
  const [at, conflict] = [[0, 0, 0], { reason: "conflict" }];
  const named = (name) => ({ properties: { name } });
  assert.deepEqual(await chunks.read(at), { version: "" });
  await chunks.put(at, named("first"), { expect: "" });
  await assert.rejects(chunks.put(at, named("also first"), { expect: "" }), conflict);

  const { version } = await chunks.read(at);
  const { cid } = await chunks.put(at, named("second"), { expect: version });
  await assert.rejects(chunks.put(at, named("stale"), { expect: version }), conflict);
  await assert.rejects(chunks.erase(at, { expect: version }), conflict);
  assert.equal((await chunks.get(at)).properties.name, "second");
  await chunks.erase(at, { expect: cid });
  assert.equal(await chunks.get(at), undefined);
});

test("a durable set is stored or refused", async (t) => {
  const world = await enter(t, await startNode(t));
  assert.deepEqual(await world.set("door", "open", { channel: "durable" }), { channel: "durable" });
  assert.equal(world.entry("door").channel, "durable");
  await assert.rejects(world.set("player:pos:me", 1, { channel: "durable" }), { reason: "invalid" });
  assert.equal(world.has("player:pos:me"), false);
});

test("messages, roles and failures of notify reach their listeners", async (t) => {
  const { owner, guest } = await twoMembers(t);
  owner.on("message", ({ request, value }) => owner.notify("message.reply", { request, value: [value] }));
  const reply = await guest.call("message.request", { to: owner.member, value: new wn.Double(1) });
  assert.deepEqual(reply, { from: owner.member, value: [new wn.Double(1)] });

  assert.equal(guest.role, "peer");
  await owner.call("member.set_role", { member: guest.member, role: "mod" });
  await eventually("the new role", () => guest.role === "mod");
  assert.equal(owner.role, "owner");

  const refusals = record(guest, "write.rejected", ({ method, reason }) => [method, reason]);
  guest.notify("stream.focus", { position: [0], near: 0, far: 0 });
  await guest.call("node.status");
  assert.deepEqual(refusals, [["stream.focus", "invalid"]]);
});
