// The live keys that no row matches. The node counts only its own writes to those, and this finds everyone's.
import { rowFor } from "./routes.js";
import type { Session } from "./session.js";

export class Strays {
  /** Every realtime key. */
  readonly #live = new Set<string>();
  #unjudged = new Set<string>();
  readonly #bySegment = new Map<string, Set<string>>();

  constructor(readonly session: Session) {
    session.world.on("change", ({ changes }) => {
      for (const { key, channel, erased } of changes) {
        const live = !erased && channel === "realtime";
        if (live !== this.#live.has(key)) {
          this.#live[live ? "add" : "delete"](key);
          this.#unjudged.add(key);
        }
      }
    });
    session.on(["routes"], () => {
      this.#bySegment.clear();
      this.#unjudged = new Set(this.#live);
    });
  }

  /** Returns each leading segment, with one of its keys and how many it has. */
  list(): { segment: string; key: string; keys: number }[] {
    for (const key of this.#unjudged) {
      const segment = key.split(":", 1)[0]!;
      const keys = this.#bySegment.get(segment) ?? new Set();
      keys[this.#live.has(key) && !rowFor(this.session.routes, key) ? "add" : "delete"](key);
      if (keys.size > 0) {
        this.#bySegment.set(segment, keys);
      } else {
        this.#bySegment.delete(segment);
      }
    }
    this.#unjudged.clear();
    return [...this.#bySegment].map(([segment, keys]) => ({ segment, key: keys.values().next().value!, keys: keys.size }));
  }
}
