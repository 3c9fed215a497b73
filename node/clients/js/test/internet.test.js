// What the switch does once it is on is tested in network namespaces, by testnet/internal/lab.
import assert from "node:assert/strict";
import { test } from "node:test";
import { WebSocket } from "ws";
import { enter, eventually, record, startNode } from "./client.js";

test("an invite says how far it reaches, and a join tells its stages", async (t) => {
  const nodes = await Promise.all([startNode(t), startNode(t)]);
  const [owner, friend] = await Promise.all(nodes.map((node) => enter(t, node)));
  await owner.call("room.create", { name: "Castle" });
  const { invite, reach, advice } = await owner.call("invite.create");
  assert.equal(reach, "local");
  assert.match(advice, /--internet/);

  const stages = record(friend, "join.progress", ({ stage }) => stage);
  await friend.call("room.join", { invite, progress: true });
  assert.deepEqual(stages, ["calling", "asking", "fetching"]);
});

test("the internet switch is set again after the node's restart", async (t) => {
  let switched = 0;
  class Counting extends WebSocket {
    send(data, ...rest) {
      switched += Number(Buffer.from(data).includes("node.set_internet"));
      super.send(data, ...rest);
    }
  }
  const node = await startNode(t);
  const world = await enter(t, node, { WebSocket: Counting });
  await world.setInternet(false);
  await node.stop();
  await startNode(t, { data: node.data });
  await eventually("the switch", () => switched === 2);
  assert.equal((await world.call("node.status")).internet, false);
});
