import type { Chunk, World, XYZ } from "./client.js";

/** A tile's id says how to draw it. */
export const looks = ["cube", "liquid", "tree", "crystal", "flowers", "chest", "block"] as const;

/** As in the manifests of the maps, which are one chunk high. */
const chunkSize = 8;

export interface Cell { at: XYZ; look: (typeof looks)[number]; color: string; solid: boolean }

/** The chunks that the node has streamed to this view. It sends one again, with its edits, whenever a cell of it changes. */
export class Terrain {
  /** The cells that can be seen, by their chunk. */
  readonly chunks = new Map<string, Cell[]>();

  constructor(world: World) {
    world.on("chunk.loaded", ({ coord, chunk }) => chunk ? this.chunks.set(coord.join(), cellsOf(coord, chunk as Chunk)) : this.chunks.delete(coord.join()));
    world.on("chunk.unloaded", ({ coord }) => this.chunks.delete(coord.join()));
    // The map stays on screen while the node is away. It is streamed afresh on the return.
    world.on("connection", ({ state }) => state === "open" && this.chunks.clear());
  }

  get cells(): Cell[] {
    return [...this.chunks.values()].flat();
  }

  get blocks(): Cell[] {
    return this.cells.filter(({ look }) => look === "block");
  }

  lookAt([x, y, z]: XYZ): Cell["look"] | undefined {
    return this.#column(x, z).find(({ at }) => at[1] === y)?.look;
  }

  /** Reports whether a column is dry land with nothing but blocks on it. */
  isClear(x: number, z: number): boolean {
    const column = this.#column(x, z).filter(({ look, solid }) => solid && look !== "block");
    return column.length === 1 && column[0]!.look === "cube";
  }

  #column(x: number, z: number): Cell[] {
    const chunk = this.chunks.get([Math.floor(x / chunkSize), 0, Math.floor(z / chunkSize)].join()) ?? [];
    return chunk.filter(({ at }) => at[0] === x && at[2] === z);
  }
}

function cellsOf(coord: XYZ, { layers = [] }: Chunk): Cell[] {
  return layers.flatMap(({ min = [0, 0, 0], dim, palette, cells = [] }) => cells.flatMap((cell, i) => {
    const tile = palette[cell - 1];
    if (!tile?.color) {
      return [];
    }
    const within = [i % dim[0], Math.floor(i / dim[0] / dim[2]), Math.floor(i / dim[0]) % dim[2]];
    const at = within.map((n, axis) => coord[axis]! * chunkSize + min[axis]! + n) as XYZ;
    return { at, look: looks[tile.id ?? 0] ?? "cube", color: tile.color.slice(0, 7), solid: Boolean(tile.solid || tile.shapes?.length) };
  }));
}
