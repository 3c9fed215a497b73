// Who a member id is: its name and its colour.
import type { Member } from "./client.js";
import { make, titled } from "./dom.js";
import { plain } from "./text.js";

/** How many --member-N colours the style sheet has. */
const colours = 6;

export class Roster {
  members: Member[] = [];
  #byId = new Map<string, Member>();
  // A member keeps its colour while the page is open.
  readonly #colours = new Map<string, string>();

  /** Reports whether anything differs. */
  replace(members: Member[]): boolean {
    const differs = JSON.stringify(members) !== JSON.stringify(this.members);
    this.members = members;
    this.#byId = new Map(members.map((row) => [row.member, row]));
    for (const { member } of members) {
      this.#colours.set(member, this.#colours.get(member) ?? `member-${this.#colours.size % colours}`);
    }
    return differs;
  }

  has(id: string): boolean {
    return this.#byId.has(id);
  }

  /** Ids all start alike, so the end of one stands in for a missing name. */
  name(id: string): string {
    return plain(this.#byId.get(id)?.name || (id.length > 16 ? "…" + id.slice(-6) : id), 128);
  }

  colour(id: string): string {
    return this.#colours.get(id) ?? "muted";
  }

  /** Returns a key, or a segment of one, with @name for each member's id. */
  spell(key: string): string {
    return key.split(":").map((segment) => (this.has(segment) ? "@" + this.name(segment) : plain(segment, 512))).join(":");
  }

  label(id: string): HTMLElement {
    if (!id) {
      return make("span", "note", "nobody");
    }
    const label = titled(make("span", "who", make("bdi", "", this.name(id))), `${this.name(id)}\n${plain(id)}`);
    label.style.setProperty("--colour", `var(--${this.colour(id)})`);
    return label;
  }
}
