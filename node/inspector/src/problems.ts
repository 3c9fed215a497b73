// Writes that were refused or overwritten, and keys that will not be saved because no route covers them.
import { button, byId, chip, firstOf, make, setChildren, setText, titled } from "./dom.js";
import type { Keys } from "./keys.js";
import type { Place } from "./place.js";
import { isMapScoped } from "./routes.js";
import type { Session } from "./session.js";
import { Strays } from "./strays.js";
import { count, counted, moment, plain } from "./text.js";
import { preview } from "./values.js";

const [mostPrefixes, mostKeys] = [100, 8];

interface KeyInMap {
  key: string;
  /** It is "" for a room-wide key. */
  map: string;
}

/** The unrouted keys under one prefix. */
interface Group {
  keys: KeyInMap[];
  /** By this node. */
  writes: number;
  /** How many have a value here now, whoever wrote them. */
  live: number;
}

export class Problems {
  readonly #strays: Strays;

  constructor(readonly session: Session, readonly place: Place, readonly tree: Keys) {
    this.#strays = new Strays(session);
    session.on(["inspection", "names"], () => {
      this.#drawRefused();
      this.#drawOverwritten();
      this.#drawUnrouted();
    });
  }

  /** The title has the whole key and its map, so buttons that look the same do the same. */
  #keyButton({ key, map }: KeyInMap): HTMLElement {
    const label = make("bdi", "", this.session.roster.spell(key) || "(no key)");
    return titled(button(label, () => void this.place.showKey(key, map), "key"), plain(key, 1024) + (map ? `\nin the map ${plain(map)}` : ""));
  }

  #drawRefused(): void {
    const { roster, inspection } = this.session;
    const refused = inspection?.refused ?? [];
    setText(byId("refused-count"), refused.length > 0 ? count(refused.reduce((sum, row) => sum + row.count, 0)) : "");
    setChildren(byId("refused"), refused.map((row) =>
      make("li", "",
        make("div", "line",
          chip(row.reason, "bad"), this.#keyButton(row), row.count > 1 && chip(`×${count(row.count)}`, ""),
          make("span", "end"), roster.label(row.writer), make("time", "", moment(row.time)),
        ),
        make("p", "why", plain(row.message, 400), row.map !== "" && make("bdi", "", ` (in the map ${plain(row.map, 20)})`)),
      )));
  }

  /** The panel takes up room only once it has something to show. */
  #drawOverwritten(): void {
    const { roster, inspection } = this.session;
    const overwritten = inspection?.overwritten ?? [];
    byId("overwrites").hidden = overwritten.length === 0;
    setText(byId("overwritten-count"), count(overwritten.length));
    setChildren(byId("overwritten"), overwritten.map(({ erased, private: isPrivate, size, value = null, ...row }) =>
      make("li", "",
        make("div", "line", this.#keyButton(row), make("time", "end", moment(row.time))),
        make("div", "line",
          erased || isPrivate ? chip(erased ? "erased" : "private") : make("bdi", "code", size === undefined ? preview(value, 80) : counted(size, "byte")),
          make("span", "note end", "lost to"), roster.label(row.by),
        ),
      )));
  }

  /** The node knows its own writes, in every map and after the keys have gone. The mirror has everyone's, here and now. */
  #groups(): Map<string, Group> {
    const { inspection, routes, map } = this.session;
    const groups = new Map((inspection?.unsaved ?? []).map(({ prefix, keys, writes }) => [prefix, { keys: [...keys], writes, live: 0 }]));
    for (const [prefix, live] of this.#strays.byPrefix()) {
      const group = groups.get(prefix) ?? { keys: [], writes: 0, live: 0 };
      groups.set(prefix, Object.assign(group, { live: live.size }));
      for (const key of live) {
        const at = { key, map: isMapScoped(routes, key) ? map : "" };
        if (group.keys.length >= mostKeys) {
          break;
        } else if (!group.keys.some((known) => known.key === key && known.map === at.map)) {
          group.keys.push(at);
        }
      }
    }
    return groups;
  }

  #drawUnrouted(): void {
    const { roster, map } = this.session;
    const groups = [...this.#groups()].sort(([a], [b]) => a.localeCompare(b));
    // A prefix with one key is more likely a slip than one with hundreds, so it goes first.
    groups.sort(([, a], [, b]) => a.keys.length - b.keys.length);
    setText(byId("unrouted-count"), groups.length > 0 ? count(groups.length) : "");
    byId("unrouted-note").hidden = groups.length === 0;
    setChildren(byId("unrouted"), firstOf(groups, mostPrefixes, ([prefix, { keys, writes, live }]) =>
      make("li", "",
        make("div", "line",
          titled(make("bdi", "code prefix", roster.spell(prefix) + (prefix.endsWith(":") ? "*" : "")), plain(prefix, 512)),
          make("span", "note end", writes > 0 ? counted(writes, "write") : counted(live, "key")),
        ),
        ...keys.sort((a, b) => a.key.localeCompare(b.key)).map((at) =>
          make("div", "line", this.#keyButton(at), at.map !== "" && at.map !== map && make("bdi", "note end", plain(at.map, 20)))),
        live > mostKeys && button(`List all ${count(live)}`, () => this.tree.filter(prefix), "key"),
      )));
  }
}
