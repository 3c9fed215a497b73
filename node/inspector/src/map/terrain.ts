// The map's chunks: which are written, which the inspector's focus has loaded, and their collision.
import type { ChunkEvent, Entry, Value, World, XYZ } from "../client.js";
import { quietly } from "../session.js";
import { field, pointOf } from "./points.js";
import { Shapes } from "./shapes.js";

const manifestKey = "world:chunks:manifest";
const chunkKey = /^world:chunks:(-?\d+):(-?\d+):(-?\d+)$/;
const mostAtOnce = 4;

export interface Chunk extends ChunkEvent {
  /** It is set once the collision has been asked for, and null until that has come. */
  shapes?: Shapes | null;
  picture?: OffscreenCanvas;
}

function readManifest(value: Value | undefined) {
  const size = Number(pointOf([field(value, "chunk_size") ?? 32, 0])?.[0]);
  const [min, max] = ["min", "max"].map((corner) => pointOf(field(field(value, "bounds"), corner)));
  return { size: size >= 1 && size <= 1024 ? size : 32, bounds: min && max && { min, max }, spawn: pointOf(field(value, "spawn")) };
}

export class Terrain {
  manifest = readManifest(undefined);
  readonly written = new Map<string, XYZ>();
  readonly loaded = new Map<string, Chunk>();
  readonly failed = new Map<string, ChunkEvent & { message: string }>();
  #fetching = 0;

  constructor(readonly world: World, readonly changed: () => void) {
    for (const event of ["chunk.loaded", "chunk.promoted", "chunk.demoted"] as const) {
      world.on(event, ({ coord, tier, cid }) => {
        const old = this.loaded.get(coord.join());
        this.#put(coord, old && old.cid === cid ? Object.assign(old, { tier }) : { coord, tier, cid });
      });
    }
    world.on("chunk.unloaded", ({ coord }) => this.#put(coord));
    world.on("chunk.failed", (failure) => {
      this.failed.set(failure.coord.join(), failure);
      changed();
    });
    world.on("change", ({ changes }) => changes.forEach((change) => change.key.startsWith("world:chunks:") && this.#note(change)));
  }

  /** Forgets what a focus brought. */
  unload(): void {
    this.loaded.clear();
    this.failed.clear();
    this.changed();
  }

  /** Asks for a chunk's collision, unless enough are on their way. One that cannot be had is asked for again later. */
  want(chunk: Chunk): void {
    if (chunk.shapes !== undefined || this.#fetching >= mostAtOnce) {
      return;
    }
    this.#fetching++;
    chunk.shapes = null;
    const read = async () => {
      const response = await this.world.fetch("GET", `maps/${encodeURIComponent(this.world.map)}/collision/${chunk.coord.join()}`);
      const bytes = await response.arrayBuffer().catch(() => undefined);
      chunk.shapes = bytes ? new Shapes(bytes) : null;
    };
    void quietly(read()).then(() => {
      this.#fetching--;
      this.changed();
      if (!chunk.shapes) {
        setTimeout(() => {
          chunk.shapes = undefined;
          this.changed();
        }, 5000);
      }
    });
  }

  #put(coord: XYZ, chunk?: Chunk): void {
    this.failed.delete(coord.join());
    if (chunk) {
      this.loaded.set(coord.join(), chunk);
    } else {
      this.loaded.delete(coord.join());
    }
    this.changed();
  }

  #note({ key, value, erased }: Entry): void {
    const coord = chunkKey.exec(key)?.slice(1).map(Number) as XYZ | undefined;
    if (key === manifestKey) {
      this.manifest = readManifest(value);
      this.loaded.forEach((chunk) => (chunk.picture = undefined));
    } else if (coord && erased) {
      this.written.delete(key);
    } else if (coord) {
      this.written.set(key, coord);
    }
    this.changed();
  }
}
