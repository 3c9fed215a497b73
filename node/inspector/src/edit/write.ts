// Reading one key, and writing it unless it has changed since.
import { equal, WorldError, type Value } from "../client.js";
import { rowFor } from "../routes.js";
import type { Session } from "../session.js";

/** What a key holds. It has no writer if it has no value. */
export interface Held {
  /** It is absent for a private value that this member cannot read. */
  value?: Value;
  writer?: string;
  /** A durable value has one, if it can be read. */
  version?: string;
  expires?: string;
  /** When an unreadable value was written, which is all that tells it from the next one. */
  time?: string;
}

export type Change =
  | { erase: true }
  | { add: number | bigint }
  /** `lifetime` is a number of seconds, or the time at which it ends. */
  | { value: Value; durable: boolean; lifetime?: number | string };

/** The key no longer holds what the user was shown, so nothing was written. */
export class Changed extends Error {
  constructor(readonly held: Held, seen?: Held) {
    super(`Nothing was written, because the key ${seen?.writer === undefined ? "already has a value" : "has changed meanwhile"}.`);
  }
}

function isSame(a: Held, b: Held): boolean {
  return a.version === b.version && a.writer === b.writer && a.time === b.time && equal(a.value ?? null, b.value ?? null);
}

/** A key of the room and the map that the inspector was in when this was made. */
export class KeyWriter {
  readonly #room: string;
  readonly #map: string;

  constructor(readonly session: Session) {
    [this.#room, this.#map] = [session.room, session.map];
  }

  async read(key: string): Promise<Held> {
    const { world } = this.session;
    if (world.state !== "open") {
      throw new Error(world.state === "closed"
        ? "The node has restarted, so nothing was changed. Copy what you typed, and run worldnode inspect again."
        : "The node is away, so nothing was changed. Try again when it is back.");
    }
    const held = await this.#get(key);
    // Keys are read and written wherever the view is, and this answer comes after that of any move.
    if (world.room !== this.#room || world.map !== this.#map) {
      throw new Error("The inspector has left the room or the map of this key, so nothing was changed. Copy what you typed, go back, and try again.");
    }
    return held;
  }

  async #get(key: string): Promise<Held> {
    const { world } = this.session;
    try {
      const { value, writer, version, expires } = await world.call("get", { key });
      return { value, writer, version, expires };
    } catch (error) {
      if (!(error instanceof WorldError && error.reason === "forbidden")) {
        throw error;
      }
      const revisions = await this.session.listAll("revisions", () => world.call("history", { key }));
      const current = revisions.find((revision) => revision.current);
      return { writer: current?.writer ?? "", time: current?.time, expires: current?.expires };
    }
  }

  /**
   * Makes a change, or throws Changed unless the key holds `seen`. With no `seen` it is made regardless.
   * For a durable value the room's authority compares versions, so no write can come between the check and the change.
   * Realtime and unreadable values have no version, and are only compared here.
   */
  async write(key: string, change: Change, seen?: Held): Promise<void> {
    const { world, routes } = this.session;
    const held = await this.read(key);
    if ("add" in change) {
      await world.add(key, change.add, { channel: "durable" });
      return;
    }
    if (seen && !isSame(held, seen)) {
      throw new Changed(held, seen);
    }
    const version = held.writer === undefined ? "" : held.version;
    const expect = seen && version !== undefined ? [{ key, version }] : undefined;
    // Should the row turn public meanwhile, the write is then refused rather than published.
    const read = rowFor(routes, key)?.read;
    try {
      if ("erase" in change) {
        await (expect ? world.batch([{ key, erase: true, channel: "durable" }], { expect }) : world.erase(key));
      } else if (change.durable) {
        const write = { key, value: change.value, channel: "durable", read, ttl_s: await this.#secondsOf(change.lifetime) } as const;
        await (expect ? world.batch([write], { expect }) : world.call("set", write));
      } else {
        await world.set(key, change.value, { read });
      }
    } catch (error) {
      throw error instanceof WorldError && error.reason === "conflict" ? new Changed(await this.read(key), seen) : error;
    }
  }

  async #secondsOf(lifetime?: number | string): Promise<number | undefined> {
    if (typeof lifetime !== "string") {
      return lifetime;
    }
    const left = (Date.parse(lifetime) - Number((await this.session.world.call("room.clock", {})).time_ms)) / 1000;
    if (left <= 0) {
      throw new Error("That lifetime has ended, so nothing was changed. Choose another.");
    }
    return left;
  }
}
