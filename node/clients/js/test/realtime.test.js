import assert from "node:assert/strict";
import { test } from "node:test";
import { WebSocket } from "ws";
import { enter, eventually, record, startNode, twoMembers, wn } from "./client.js";

/** Returns a socket class, and a list of the requests that it has sent. */
function tapped() {
  const sent = [];
  class Tapped extends WebSocket {
    send(frame) {
      sent.push(wn.fromCBOR(frame));
      super.send(frame);
    }
  }
  return { sent, WebSocket: Tapped };
}

test("the realtime focus reaches other members, outlasts a restart, and stays behind in its map", async (t) => {
  const { owner, guest, nodes } = await twoMembers(t);
  const focused = (want) => eventually(`focused to be ${want}`, async () => (await owner.call("inspect.room")).links[0].focused === want);
  const restart = async (meanwhile = () => {}) => {
    await nodes[1].stop();
    await eventually("the loss", async () => guest.state === "reconnecting" && (await owner.call("inspect.room")).links.length === 0);
    meanwhile();
    nodes[1] = await startNode(t, { data: nodes[1].data });
    await eventually("the return", async () => guest.state === "open" && (await owner.call("inspect.room")).links.length === 1);
  };
  const [messages, refusals] = [record(owner, "message", ({ name }) => name), record(guest, "write.rejected")];

  guest.focusRealtime(new wn.Vec3(1, 2, 3), 50);
  await focused(true);
  guest.unfocusRealtime();
  await focused(false);
  await guest.call("realtime.focus", { position: [1, 2, 3], radius: 50 });
  await restart(() => guest.sendUnreliable({ to: "room", name: "stale" }));
  await focused(true);
  await guest.call("map.enter", { map: "cave" });
  await focused(false);
  await restart(() => guest.focusRealtime([0, 0, 0], 9));
  await focused(true);

  await eventually("a message", () => (guest.sendUnreliable({ to: "room", name: "step" }), messages.length > 0));
  assert.deepEqual([new Set(messages), refusals], [new Set(["step"]), []]);
});

test("of many focuses only the newest waits, and none passes a move", async (t) => {
  const { sent, WebSocket } = tapped();
  const node = await startNode(t);
  const world = await enter(t, node, { WebSocket });
  const told = () => sent.filter(({ method }) => ["realtime.focus", "map.enter"].includes(method)).map(({ params }) => params.map ?? params.position[0]);
  const position = [0, 0, 0];
  for (; position[0] < 100; position[0]++) {
    world.focusRealtime(position, 10);
  }
  void world.call("map.enter", { map: "cave" });
  world.focusRealtime([200, 0, 0], 10);
  await eventually("the last focus", () => told().includes(200));
  assert.deepEqual(told(), [0, 99, "cave", 200]);

  await world.call("map.enter", { map: "hill" });
  await node.stop();
  await eventually("the loss", () => world.state === "reconnecting");
  sent.length = 0;
  await startNode(t, { data: node.data });
  await eventually("the return", () => world.state === "open");
  assert.deepEqual(told(), ["hill"]);
});

test("an unreliable message asks for no reply, and what is refused is reported", async (t) => {
  const { sent, WebSocket } = tapped();
  const world = await enter(t, await startNode(t), { WebSocket });
  const [values, refusals] = [record(world, "message", ({ value }) => value), record(world, "write.rejected", ({ method, reason }) => `${method} ${reason}`)];
  world.sendUnreliable({ to: world.member, value: 7 });
  assert.equal(sent.at(-1).id, undefined);
  await eventually("the message", () => values.includes(7));

  world.sendUnreliable({ to: "room", value: () => {} });
  world.sendUnreliable({ to: "" });
  await eventually("the refusals", () => refusals.length === 2);
  world.focusRealtime([0, 0, 0], -1);
  await eventually("the focus's refusal", () => refusals.length === 3);
  assert.deepEqual(refusals, ["message.send invalid", "message.send invalid", "realtime.focus invalid"]);
});
