// The live keys that no row matches. The node counts only its own writes to those, and this finds everyone's.
import { rowFor, unroutedPrefix } from "./routes.js";
import type { Session } from "./session.js";

export class Strays {
  /** Every realtime key. */
  readonly #live = new Set<string>();
  #unjudged = new Set<string>();
  readonly #groups = new Map<string, Set<string>>();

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
      this.#groups.clear();
      this.#unjudged = new Set(this.#live);
    });
  }

  /** Returns the keys by the prefix that lacks a row. One that has been made durable is saved, and is not among them. */
  byPrefix(): ReadonlyMap<string, ReadonlySet<string>> {
    const { routes, hasRoutes } = this.session;
    if (!hasRoutes) {
      return new Map();
    }
    for (const key of [...this.#unjudged].filter((key) => !rowFor(routes, key))) {
      const prefix = unroutedPrefix(routes, key);
      const keys = this.#groups.get(prefix) ?? new Set();
      keys[this.#live.has(key) ? "add" : "delete"](key);
      if (keys.size > 0) {
        this.#groups.set(prefix, keys);
      } else {
        this.#groups.delete(prefix);
      }
    }
    this.#unjudged.clear();
    return this.#groups;
  }
}
