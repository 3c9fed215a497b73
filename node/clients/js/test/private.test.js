// Private rows, as the mirror shows them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, startNode, twoMembers } from "./client.js";

const row = (prefix, channel) => `[[route]]\nprefix = "${prefix}"\nchannel = "${channel}"\nrole = ""\nmap_scope = ""\nauthor = ["${prefix}"]\nread = "author"\n`;

test("a dealer's mirror has a private value until its holder writes it, even across a restart", async (t) => {
  const { owner: dealer, guest: ana, nodes } = await twoMembers(t);
  const [hand, aim, other] = [`hand:${ana.member}`, `aim:${ana.member}`, `aim:${ana.member}:other`];
  await assert.rejects(dealer.set(hand, "ace", { read: "author" }), { reason: "forbidden" });
  assert.equal(dealer.has(hand), false);
  await dealer.call("room.set_routes", { routes: row("hand:", "durable") + row("aim:", "realtime") });
  assert.equal((await dealer.call("room.routes")).rows[0].read, "author");

  await Promise.all([hand, aim, other].map((key) => dealer.set(key, "ace", { read: "author" })));
  await eventually("the deal", () => [hand, aim, other].every((key) => ana.get(key) === "ace"));
  assert.equal(dealer.get(hand), "ace");
  await ana.update([hand], (values) => [{ key: hand, value: `${values[hand]} and two` }]);
  assert.equal(ana.get(hand), "ace and two");
  await eventually("the hand to leave the dealer's mirror", () => !dealer.has(hand));
  await assert.rejects(dealer.update([hand], () => [{ key: hand, value: "" }]), { reason: "forbidden" });

  await nodes[0].stop();
  await eventually("the dealer's realtime keys to go", () => !ana.has(aim));
  await ana.set(aim, "her own");
  await startNode(t, { data: nodes[0].data });
  await eventually("the dealer's return", () => dealer.state === "open" && ana.has(other));
  await dealer.set("back", true);
  await eventually("all that it has sent", () => ana.has("back"));
  assert.deepEqual([ana.get(aim), dealer.keys("aim:")], ["her own", [other]]);
});
