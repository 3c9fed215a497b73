// The selected key's value, writer and route.
import { toJSON, type Entry } from "./client.js";
import { byId, chip, copy, make, perFrame, setChildren, setText, titled, type Child } from "./dom.js";
import { isMapScoped, ownerOf, personOf, rowFor } from "./routes.js";
import type { Session } from "./session.js";
import { plain } from "./text.js";
import { pretty } from "./values.js";

export class Detail {
  readonly #redraw = perFrame(() => this.#draw());

  constructor(readonly session: Session) {
    session.on(["select", "place", "routes", "names"], this.#redraw);
    session.world.on("change", ({ changes }) => changes.some(({ key }) => key === session.selected) && this.#redraw());
    byId("copy-key").onclick = () => void copy(session.selected ?? "", byId("copy-key"));
    byId("copy-value").onclick = () => void copy(toJSON(this.#entry?.value ?? null), byId("copy-value"));
  }

  get #entry(): Entry | undefined {
    return this.session.selected === undefined ? undefined : this.session.world.entry(this.session.selected);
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
    const person = personOf(routes, key);
    const owner = ownerOf(routes, key) ?? person;
    const role = row?.role || ((entry?.channel ?? row?.channel ?? "realtime") === "realtime" ? undefined : routes.default_role);
    const facts: [string, ...Child[]][] = [entry ? ["Writer", roster.label(entry.writer), chip(entry.channel)] : ["Value", make("span", "note", row?.read ? "none that this member can read" : "none")]];
    if (!row && entry?.channel === "durable") {
      facts.push(["Route", chip("unrouted"), make("span", "note", "stored all the same, so it is saved")]);
    } else if (!row) {
      const fate = routes.unrouted === "reject" ? "writes are refused" : "realtime, so it will not be saved";
      facts.push(["Route", entry ? chip("unrouted", "bad") : "no row", make("span", "note", fate)]);
    } else {
      facts.push([
        "Route",
        make("bdi", "code", row.prefix ? plain(row.prefix) + "*" : plain(key)),
        chip(row.channel),
        role !== undefined && chip(`${role} and above`, ""),
        person ? chip("its owner, the simulator or a mod", "") : !role && chip("any member", ""),
        row.authority && titled(chip("simulator"), "The simulator may write it, whatever its role"),
        row.personal && titled(chip("personal"), "Under a member's id, only that member, the simulator or a mod may write"),
        row.read === "author" && titled(chip("private"), "Only the member named in the key, and whoever wrote the value, can read it"),
        row.on_leave === "keep" && titled(chip("kept"), "It stays when its writer leaves"),
        row.promotable && chip("promotable"),
        !!row.entity_positions && titled(chip("entity"), `Its position is under ${plain(row.entity_positions)}`),
      ]);
    }
    facts.push(["Scope", make("bdi", "", isMapScoped(routes, entry ? key : key + ":") ? `the map ${plain(map)}` : "the whole room")]);
    return owner ? [...facts, ["Owner", roster.label(owner)]] : facts;
  }
}
