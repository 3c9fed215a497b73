import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, record, twoMembers } from "./client.js";

test("an erased prefix goes from the mirror at once, and comes back if the node refuses", async (t) => {
  const { owner, guest } = await twoMembers(t);
  const bag = `world:objects:${guest.member}:`;
  await guest.batch(["a", "b"].map((name) => ({ key: bag + name, value: 1 })));
  const seen = record(guest, "change", ({ changes }) => changes.map(({ key, value }) => [key.slice(bag.length), value]));
  const refusals = record(guest, "write.rejected", ({ key, reason, method }) => [key, reason, method]);

  const refused = guest.erasePrefix("world:objects:");
  assert.equal(guest.size, 0);
  await assert.rejects(refused, { reason: "forbidden", message: new RegExp(`your own are under "${bag}"`) });
  await assert.rejects(guest.erasePrefix(""), { reason: "invalid" });
  assert.deepEqual(refusals, [["world:objects:", "forbidden", "erase_prefix"], ["", "invalid", "erase_prefix"]]);
  assert.deepEqual(seen.splice(0), [[["a", null], ["b", null]], [["a", 1], ["b", 1]]]);

  await Promise.all([guest.set(`${bag}c`, 2), guest.erasePrefix(bag), guest.set(`${bag}a`, 3)]);
  assert.deepEqual(seen, [[["c", 2]], [["a", null], ["b", null], ["c", null]], [["a", 3]]]);
  await eventually("the owner's mirror", () => owner.get(`${bag}a`) === 3);
  assert.deepEqual(owner.keys(), [`${bag}a`]);

  await assert.rejects(guest.call("room.compact"), { reason: "forbidden" });
  await owner.call("room.compact");
  assert.deepEqual(owner.keys(), [`${bag}a`]);
});
