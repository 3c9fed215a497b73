// What players build. A block is a key and not a cell of a chunk, because two edits of one chunk would not merge.
import { radius } from "./body.js";
import type { World, XYZ } from "./client.js";

const prefix = "world:blocks:";
const heights = [1, 2, 3];

const keyOf = (x: number, y: number, z: number) => `${prefix}${x}:${y}:${z}`;

export function blocks(world: World): { cell: XYZ; builder: unknown }[] {
  return world.keys(prefix).map((key) => ({ cell: key.slice(prefix.length).split(":").map(Number) as XYZ, builder: world.get(key) }));
}

export function hasBlock(world: World, x: number, y: number, z: number): boolean {
  return world.has(keyOf(x, y, z));
}

/** Reports whether a column has a block at any height. A merge can leave one with none beneath it. */
export function isBuiltOn(world: World, x: number, z: number): boolean {
  return heights.some((y) => hasBlock(world, x, y, z));
}

/** Returns the lowest height at which a column has room for a block. */
export function freeHeight(world: World, x: number, z: number): number | undefined {
  return heights.find((y) => !hasBlock(world, x, y, z));
}

export function build(world: World, x: number, z: number, builder: string): void {
  const y = freeHeight(world, x, z);
  if (y !== undefined) {
    void world.set(keyOf(x, y, z), builder);
  }
}

export function remove(world: World, x: number, z: number): void {
  const y = heights.findLast((y) => hasBlock(world, x, y, z));
  if (y !== undefined) {
    void world.erase(keyOf(x, y, z));
  }
}

export function touches([px, , pz]: XYZ, x: number, z: number): boolean {
  return Math.max(Math.abs(px - x - 0.5), Math.abs(pz - z - 0.5)) < 0.5 + radius;
}

/** Shortens a step so that it enters no block. A body that has been built on can still walk out. */
export function avoidBlocks(world: World, from: XYZ, to: XYZ): XYZ {
  const enters = (at: XYZ) => [-radius, radius].some((dx) => [-radius, radius].some((dz) => {
    const [x, z] = [Math.floor(at[0] + dx), Math.floor(at[2] + dz)];
    return hasBlock(world, x, 1, z) && !touches(from, x, z);
  }));
  const choices: XYZ[] = [to, [to[0], to[1], from[2]], [from[0], to[1], to[2]]];
  return choices.find((at) => !enters(at)) ?? from;
}
