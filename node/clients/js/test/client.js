// The client, built from its sources as they are now, and what its tests share.
import { build } from "esbuild";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { folder, root, startNode } from "../../../../testnet/js/harness.js";

export * from "../../../../testnet/js/harness.js";

export const home = join(root, "node/clients/js");

const outfile = join(folder(), "client.mjs");
await build({
  stdin: { contents: 'export * from "./node.ts"; export * from "./mirror.ts"; export * from "./update.ts";', resolveDir: join(home, "src") },
  bundle: true, format: "esm", platform: "node", outfile,
  plugins: [{ name: "ws", setup: (b) => b.onResolve({ filter: /^ws$/ }, () => ({ path: import.meta.resolve("ws"), external: true })) }],
});

export const bundle = pathToFileURL(outfile).href;
export const wn = await import(bundle);

/** Connects to a node by its data folder, and enters its last room. */
export async function enter(t, node, options) {
  const world = await wn.attach(node.data, options);
  t.after(() => world.close());
  await world.call("room.enter");
  return world;
}

/** Returns the owner of a room and a member with this role, each on a node of its own. */
export async function twoMembers(t, role = "peer") {
  const nodes = await Promise.all([startNode(t), startNode(t)]);
  const [owner, guest] = await Promise.all(nodes.map((node) => enter(t, node)));
  await owner.call("room.create", { name: "Castle" });
  const { invite } = await owner.call("invite.create", { role });
  await guest.call("room.join", { invite });
  return { owner, guest, nodes };
}

/** Returns a list that grows by what `note` makes of each event. */
export function record(world, event, note = (params) => params) {
  const seen = [];
  world.on(event, (params) => seen.push(note(params)));
  return seen;
}

/** Returns a seeded source of whole numbers below n. */
export function random(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return (n) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * n);
}
