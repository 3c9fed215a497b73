// The way to the history of a key that has no value, and so no row in the tree.
import { button, byId, chip, make, setChildren, titled } from "./dom.js";
import type { Session } from "./session.js";
import { plain } from "./text.js";

const [mostRemembered, mostOffered] = [1000, 4];

export class ErasedKeys {
  /** The durable keys that were erased while the page was in this map, oldest first. */
  readonly #seen = new Set<string>();

  constructor(readonly session: Session, changed: () => void) {
    session.on(["place"], () => this.#seen.clear());
    session.world.on("change", ({ changes, snapshot }) => {
      for (const { key, erased, channel } of changes) {
        const was = this.#seen.delete(key);
        // A snapshot also erases the keys of the map that was left.
        const is = erased && !snapshot && channel !== "realtime";
        if (is && this.#seen.add(key).size > mostRemembered) {
          this.#seen.delete(this.#seen.values().next().value!);
        }
        if (was || is) {
          changed();
        }
      }
    });
  }

  /** Returns the latest erased keys that match, and then the filter's own text, which may be a key that went earlier. */
  find(text: string, matches: (key: string) => boolean): string[] {
    const { roster, room, world } = this.session;
    const typed = roster.unspell(text);
    const seen = [...this.#seen].filter(matches).slice(-mostOffered).reverse();
    return !room || world.has(typed) || seen.includes(typed) ? seen : [...seen, typed];
  }

  draw(keys: string[]): void {
    setChildren(byId("erased"), keys.map((key) =>
      make("li", "line",
        this.#seen.has(key) ? chip("erased") : make("span", "note", "Erased? See the history of"),
        titled(button(make("bdi", "", this.session.roster.spell(key)), () => this.session.select(key), "key"), plain(key, 1024)),
      )));
  }
}
