// What players build. A block is a cell of the terrain, so the node's collision stops bodies at it, and edits of different cells merge.
import { radius } from "./body.js";
import type { World, XYZ } from "./client.js";
import { looks, type Terrain } from "./terrain.js";

const heights = [1, 2, 3];

/** Returns the lowest cell of a column that has room for a block. A merge can leave a block with none beneath it. */
export function freeCell(terrain: Terrain, x: number, z: number): XYZ | undefined {
  return heights.map((y): XYZ => [x, y, z]).find((at) => terrain.lookAt(at) !== "block");
}

export function topBlock(terrain: Terrain, x: number, z: number): XYZ | undefined {
  return heights.map((y): XYZ => [x, y, z]).findLast((at) => terrain.lookAt(at) === "block");
}

export function build(world: World, at: XYZ, color: string): void {
  void world.setCells([{ at, tile: { id: looks.indexOf("block"), color, solid: true } }]);
}

export function dig(world: World, at: XYZ): void {
  void world.setCells([{ at, tile: null }]);
}

export function touches([px, , pz]: XYZ, x: number, z: number): boolean {
  return Math.max(Math.abs(px - x - 0.5), Math.abs(pz - z - 0.5)) < 0.5 + radius;
}
