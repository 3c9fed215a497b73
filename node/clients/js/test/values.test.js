import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { WebSocket } from "ws";
import { enter, eventually, random, root, startNode, wn } from "./client.js";

const { Double, fromCBOR, fromJSON, Link, Tagged, toCBOR, toJSON, Vec2i, Vec3 } = wn;
const fixtures = (name) => JSON.parse(readFileSync(join(root, "node/clients/fixtures", name), "utf8"));
const hex = (value) => Buffer.from(toCBOR(value)).toString("hex");
const unhex = (text) => fromCBOR(Buffer.from(text, "hex"));

function anyValue(below, depth = 0) {
  const bytes = (n) => Uint8Array.from({ length: n }, () => below(256));
  const bits = () => new DataView(bytes(8).buffer);
  const some = (make) => Array.from({ length: below(4) }, make);
  const text = () => some(() => ["$", "a", "__proto__", "\ufeff", "é", "😀", '"', "\\", "\n", "\b", "\f", "\x01", "\x7f", "\x85", "<", "\u2028"][below(16)]).join("");
  const inner = () => anyValue(below, depth + 1);
  return [
    () => [null, true, false, -0, NaN, -Infinity, 2 ** 53, 1e21, 1e-7][below(9)],
    () => bits().getBigInt64(0) >> BigInt(below(64)),
    () => bits().getFloat64(0),
    () => bits().getFloat32(0),
    () => new Double((below(4096) - 2048) * 2 ** (below(40) - 30)),
    () => new Vec3(below(9), -0, bits().getFloat32(0)),
    () => new Vec2i(-below(9) - 1, bits().getBigInt64(0)),
    () => bytes(below(30)),
    text,
    () => some(inner),
    () => Object.fromEntries(some(() => [text(), inner()])),
    () => new Map([1, new Double(1), 0, new Double(-0), "1", [1]].filter(() => below(2)).map((key) => [key, inner()])),
    () => new Tagged([1000, 2n ** 53n, 2n ** 64n - 1n][below(3)], inner()),
  ][below(depth < 3 ? 13 : 9)]();
}

test("every value fixture is read and written in both forms", () => {
  assert.ok(fixtures("values.json").length > 20);
  for (const { name, json, cbor } of fixtures("values.json")) {
    assert.deepEqual(fromJSON(json), unhex(cbor), name);
    assert.equal(hex(unhex(cbor)), cbor, name);
    assert.equal(toJSON(fromJSON(json)), json, name);
  }
});

test("every frame fixture is the same value in both forms", () => {
  assert.ok(fixtures("frames.json").length > 5);
  for (const { name, json, cbor } of fixtures("frames.json")) {
    assert.deepEqual(fromJSON(json), unhex(cbor), name);
    assert.deepEqual(fromJSON(toJSON(fromJSON(json))), unhex(hex(unhex(cbor))), name);
  }
});

test("every 16-bit double keeps its bits", () => {
  for (let bits = 0; bits < 1 << 16; bits++) {
    const cbor = "f9" + bits.toString(16).padStart(4, "0");
    assert.equal(hex(unhex(cbor)), (bits & 0x7fff) > 0x7c00 ? "f97e00" : cbor);
  }
});

test("two values are equal exactly when their bytes are", () => {
  const values = Array.from({ length: 200 }, (_, seed) => anyValue(random(seed)));
  values.push({ a: 1 }, { a: 1, b: undefined }, { b: 1 }, { a: new Double(1) }, new Map([["a", 1n]]), [0], [-0], [0, 0]);
  const copies = values.map((value) => [unhex(hex(value)), hex(value)]);
  values.forEach((value, seed) => copies.forEach(([other, bytes]) => assert.equal(wn.equal(value, other), copies[seed][1] === bytes, `seed ${seed}`)));
});

test("random values come back from a node unchanged, and it spells them as toJSON does", async (t) => {
  const node = await startNode(t);
  const world = await enter(t, node);
  const values = Array.from({ length: 1000 }, (_, seed) => anyValue(random(seed)));
  await world.batch(values.map((value, seed) => ({ key: `state:${seed}`, value })));

  const socket = new WebSocket(node.api);
  t.after(() => socket.close());
  const frames = [];
  const send = (method, params) => socket.send(JSON.stringify({ id: 1, method, params }));
  socket.on("message", (data) => String(data).includes('"found"') && frames.push(String(data)));
  socket.on("open", () => {
    send("hello", { protocol: 1, token: node.token });
    send("room.enter", {});
    values.forEach((_, seed) => send("get", { key: `state:${seed}` }));
  });
  await eventually("the values as JSON", () => frames.length === values.length);

  values.forEach((value, seed) => {
    assert.equal(hex(world.get(`state:${seed}`)), hex(value), `seed ${seed}`);
    assert.equal(hex(fromJSON(frames[seed]).result.value), hex(value), `seed ${seed}`);
    assert.ok(frames[seed].includes(`"value":${toJSON(value)},`), `seed ${seed}: ${toJSON(value)} is not in ${frames[seed]}`);
  });
});

test("what is not a value is refused, with the cause", () => {
  const cycle = [];
  cycle.push(cycle);
  for (const [make, message] of [
    [() => toCBOR([undefined]), /undefined cannot be stored/],
    [() => toCBOR(new Date()), /Date cannot be stored/],
    [() => toCBOR(cycle), /contains itself/],
    [() => toCBOR(2n ** 63n), /64 signed bits/],
    [() => toCBOR("\ud83d"), /surrogate/],
    [() => toCBOR(new Vec3(1, 2)), /takes 3 numbers/],
    [() => toCBOR(new Vec2i(1, 0.5)), /takes 2 integers/],
    [() => toCBOR(new Map([[1, 0], [1n, 0]])), /same key twice/],
    [() => new Link("castle.png"), /not a version 1 CID/],
    [() => fromJSON('{"$price": 5}'), /double its \$/],
    [() => fromJSON('{"a": 1, "a": 2}'), /same key twice/],
    [() => fromJSON("1e999"), /out of range/],
    [() => fromJSON("1e-999"), /out of range/],
    [() => fromJSON("[1,]"), /character 4/],
    [() => fromJSON('"open'), /well-formed text/],
    [() => fromJSON("[".repeat(100_000)), /too deeply/],
    [() => unhex("9bffffffffffffffff"), /cut short/],
    [() => unhex("61ff"), /not UTF-8/],
    [() => unhex("0000"), /more bytes/],
  ]) {
    assert.throws(make, { name: "WorldError", reason: "invalid", message });
  }
  assert.deepEqual(fromJSON('\ufeff {\r\n\t"a" : [ 1 , {"$f64": 2} ], "b": { } }\r\n'), { a: [1, new Double(2)], b: {} });
});
