// All that is known of the selected key.
import { toJSON, type Entry, type Revision } from "./client.js";
import { byId, chip, copy, make, perFrame, setChildren, setText, titled, type Child } from "./dom.js";
import { isMapScoped, ownerOf, rowFor } from "./routes.js";
import { quietly, type Session } from "./session.js";
import { moment, plain } from "./text.js";
import { preview, pretty } from "./values.js";

const mostRevisions = 30;

export class Detail {
  readonly #redraw = perFrame(() => this.#draw());
  /** The selected key's, once it has been read. */
  #history?: { revisions: Revision[]; more: boolean };
  #historyDue = false;
  #reading = false;

  constructor(readonly session: Session) {
    const { world } = session;
    session.on(["select", "place"], () => {
      this.#history = undefined;
      this.#drawHistory();
      this.#redraw();
      void this.#readHistory();
    });
    session.on(["routes", "names"], () => {
      this.#drawHistory();
      this.#redraw();
    });
    world.on("change", ({ changes }) => {
      const change = changes.find(({ key }) => key === session.selected);
      if (change) {
        this.#redraw();
        if (change.channel !== "realtime") {
          void this.#readHistory();
        }
      }
    });
    byId("copy-key").onclick = () => void copy(session.selected ?? "", byId("copy-key"));
    byId("copy-value").onclick = () => void copy(toJSON(this.#entry?.value ?? null), byId("copy-value"));
  }

  get #entry(): Entry | undefined {
    return this.session.selected === undefined ? undefined : this.session.world.entry(this.session.selected);
  }

  /** However often it is called, one reading is under way at a time, and another follows the last call. */
  async #readHistory(): Promise<void> {
    this.#historyDue = true;
    if (this.#reading) {
      return;
    }
    for (this.#reading = true; this.#historyDue; await new Promise((resolve) => setTimeout(resolve, 200))) {
      this.#historyDue = false;
      await quietly(this.session.inTurn(() => this.#readRevisions()));
    }
    this.#reading = false;
  }

  async #readRevisions(): Promise<void> {
    const { selected: key, world } = this.session;
    if (!key) {
      return;
    }
    let { revisions, next } = await world.call("history", { key, limit: mostRevisions + 1 });
    while (next !== undefined) {
      const page = (await world.call("next_page", { next })) as { revisions: Revision[]; next?: typeof next };
      [revisions, next] = [[...revisions, ...page.revisions], page.next];
    }
    if (key === this.session.selected) {
      this.#history = { revisions: revisions.slice(0, mostRevisions), more: revisions.length > mostRevisions };
      this.#drawHistory();
    }
  }

  #draw(): void {
    const key = this.session.selected;
    const entry = this.#entry;
    byId("no-detail").hidden = key !== undefined;
    byId("detail").hidden = byId("copy-key").hidden = key === undefined;
    byId("detail-value").hidden = byId("copy-value").hidden = !entry;
    if (key !== undefined) {
      setText(byId("detail-key"), plain(key, 1024));
      setChildren(byId("detail-value"), entry ? pretty(entry.value) : []);
      setChildren(byId("detail-facts"), this.#facts(key, entry).flatMap(([name, ...says]) => [make("dt", "", name), make("dd", "", ...says)]));
    }
  }

  #facts(key: string, entry?: Entry): [string, ...Child[]][] {
    const { routes, roster, map } = this.session;
    // A branch of the tree goes by the row that the keys under it would have.
    const row = rowFor(routes, key) ?? (entry ? undefined : rowFor(routes, key + ":"));
    const owner = ownerOf(routes, key);
    const role = row?.role || ((entry?.channel ?? row?.channel ?? "realtime") === "realtime" ? undefined : routes.default_role);
    const facts: [string, ...Child[]][] = [entry ? ["Writer", roster.label(entry.writer), chip(entry.channel)] : ["Value", make("span", "note", "none")]];
    if (!row) {
      const fate = routes.unrouted === "reject" ? "writes are refused" : "realtime unless promoted";
      facts.push(["Route", entry ? chip("unrouted", "bad") : "no row", make("span", "note", fate)]);
    } else {
      facts.push([
        "Route",
        make("bdi", "code", row.prefix ? plain(row.prefix) + "*" : plain(key)),
        chip(row.channel),
        chip(role ? `${role} and above` : "any member", ""),
        row.authority && titled(chip("simulator"), "The simulator may write it, whatever its role"),
        row.on_leave === "keep" && titled(chip("kept"), "It stays when its writer leaves"),
        row.promotable && chip("promotable"),
        !!row.entity_positions && titled(chip("entity"), `Its position is under ${plain(row.entity_positions)}`),
      ]);
    }
    facts.push(["Scope", make("bdi", "", isMapScoped(routes, entry ? key : key + ":") ? `the map ${plain(map)}` : "the whole room")]);
    return owner ? [...facts, ["Owner", roster.label(owner)]] : facts;
  }

  #drawHistory(): void {
    const items = (this.#history?.revisions ?? []).map((revision) =>
      make("li", "line",
        titled(make("time", "", moment(revision.time)), "By its writer's clock"),
        this.session.roster.label(revision.writer),
        revision.erased ? chip("erased") : make("bdi", "code", preview(revision.value ?? null, 80)),
        revision.set_aside ? chip("set aside", "bad end") : revision.current && chip("current", "current end"),
      ));
    if (this.#history?.more) {
      items.push(make("li", "", make("span", "note", "Older ones are in worldnode history KEY.")));
    } else if (this.#history && items.length === 0) {
      items.push(make("li", "", make("span", "note", "None. Only durable writes are kept.")));
    }
    setChildren(byId("history"), items);
  }
}
