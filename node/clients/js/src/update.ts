import { WorldError } from "./error.js";
import type { Method, Params, Result } from "./protocol.js";
import type { Write } from "./shapes.js";
import type { Value } from "./value.js";

/** Is given the keys' values, with none for a key that has none, and returns what to write. It may be called again. */
export type Updater<T = Value> = (values: Record<string, T | undefined>) => readonly Write[] | undefined | Promise<readonly Write[] | undefined>;

/** What an update needs of its view. */
export interface Store {
  /** Counts the view's moves from when they are asked for. */
  readonly moves: number;
  ask<M extends Method>(method: M, params: Params<M>): Promise<Result<M>>;
}

const maxTries = 256;
/** The first tries follow each other at once. Later ones wait a random time, up to a limit that doubles as far as this many milliseconds. */
const [promptTries, longestPause] = [2, 64];

/**
 * Optimistic concurrency control: read, compute, and write if nothing has changed. A client's updates take
 * turns, behind its earlier decisions, so that each sees what those wrote and they do not defeat each other.
 */
export class Updates {
  readonly #store: Store;
  #earlier: Promise<unknown> = Promise.resolve();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Makes later updates wait until the function that it returns is called. */
  takeTurn(): () => void {
    const earlier = this.#earlier;
    let end!: () => void;
    this.#earlier = new Promise<void>((resolve) => (end = resolve)).then(() => earlier);
    return end;
  }

  /** Returns whether it wrote anything. */
  async run(keys: readonly string[], change: Updater): Promise<boolean> {
    const [distinct, moves, earlier, endTurn] = [[...new Set(keys)], this.#store.moves, this.#earlier, this.takeTurn()];
    const ask: Store["ask"] = (method, params) => (this.#store.moves === moves
      ? this.#store.ask(method, params)
      : Promise.reject(new WorldError("no_room", "the view has changed room or map since the update began; nothing was changed")));
    const compute: Updater = (values) => {
      const writes = change(values);
      if (writes instanceof Promise) {
        endTurn(); // it may be waiting for an update of its own
      }
      return writes;
    };
    try {
      await earlier;
      for (let tries = 1; tries <= maxTries; tries++) {
        const outcome = await attempt(ask, distinct, compute);
        if (outcome !== "conflict") {
          return outcome === "written";
        } else if (tries >= promptTries) {
          await new Promise((resolve) => setTimeout(resolve, Math.random() * Math.min(2 ** (tries - promptTries), longestPause)));
        }
      }
      throw new WorldError("conflict", `the keys changed under each of ${maxTries} tries, and nothing was written; keep a busy number in a counter, with add`);
    } finally {
      endTurn();
    }
  }
}

/**
 * It asks the node and not the mirror, which may lack a key, or show a write that has no version yet. Each key but
 * the last is read twice: if none has changed in between, they all had those values at once (a double collect).
 */
async function attempt(ask: Store["ask"], keys: string[], change: Updater): Promise<"written" | "unchanged" | "conflict"> {
  const reads = await Promise.all([...keys, ...keys.slice(0, -1)].map((key) => ask("get", { key })));
  if (reads.slice(keys.length).some(({ version }, i) => version !== reads[i]!.version)) {
    return "conflict";
  }
  const values = Object.create(null) as Record<string, Value | undefined>;
  keys.forEach((key, i) => (values[key] = reads[i]!.value));
  const writes = (await change(values)) ?? [];
  if (writes.length === 0) {
    return "unchanged";
  }
  try {
    await ask("batch", { writes, expect: keys.map((key, i) => ({ key, version: reads[i]!.version ?? "" })) });
    return "written";
  } catch (thrown) {
    if (thrown instanceof WorldError && thrown.reason === "conflict") {
      return "conflict";
    }
    throw thrown; // after any other failure it may have been written, so it is not tried again
  }
}
