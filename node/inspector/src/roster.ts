// Who a member id is: its name and its colour.
import type { Member } from "./client.js";
import { make, titled } from "./dom.js";
import { namesakes, tagOf } from "./namesakes.js";
import { plain } from "./text.js";

/** How many --member-N colours the style sheet has. */
const colours = 6;
/** How many characters of a name there is always room for. */
export const shortName = 16;

export class Roster {
  members: Member[] = [];
  #byId = new Map<string, Member>();
  #namesakes = new Set<string>();
  // A member keeps its colour while the page is open.
  readonly #colours = new Map<string, string>();

  /** Reports whether anything differs. */
  replace(members: Member[]): boolean {
    const differs = JSON.stringify(members) !== JSON.stringify(this.members);
    this.members = members;
    this.#byId = new Map(members.map((row) => [row.member, row]));
    this.#namesakes = namesakes(members.filter(({ name }) => name).map(({ member, name }) => [member, name]), shortName);
    for (const { member } of members) {
      this.#colours.set(member, this.#colours.get(member) ?? `member-${this.#colours.size % colours}`);
    }
    return differs;
  }

  has(id: string): boolean {
    return this.#byId.has(id);
  }

  isOnline(id: string): boolean {
    return this.#byId.get(id)?.online ?? false;
  }

  /** Reports whether one of a key's segments is a member's id. */
  isNamedIn(key: string): boolean {
    return key.split(":").some((segment) => this.has(segment));
  }

  /** Returns a name that no other member has, however short it is cut. */
  name(id: string, most?: number): string {
    return this.#chosenName(id, most) + this.#tag(id);
  }

  /** Ids all start alike, so the end of one stands in for a missing name. */
  #chosenName(id: string, most = 128): string {
    return plain(this.#byId.get(id)?.name || (id.length > 16 ? "…" + id.slice(-6) : id), most);
  }

  #tag(id: string): string {
    return this.#namesakes.has(id) ? tagOf(id) : "";
  }

  colour(id: string): string {
    return this.#colours.get(id) ?? "muted";
  }

  /** Returns a key, or a segment of one, with @name for each member's id. */
  spell(key: string): string {
    return key.split(":").map((segment) => (this.has(segment) ? "@" + this.name(segment) : plain(segment, 512))).join(":");
  }

  /** Returns a key with the member's id for each @name. */
  unspell(text: string): string {
    const idOf = (segment: string) => this.members.find(({ member }) => `@${this.name(member)}`.toLowerCase() === segment.toLowerCase())?.member;
    return text.split(":").map((segment) => idOf(segment) ?? segment).join(":");
  }

  label(id: string): HTMLElement {
    if (!id) {
      return make("span", "note", "nobody");
    }
    const tag = this.#tag(id) !== "" && make("span", "tag", this.#tag(id));
    const label = titled(make("span", "who", make("bdi", "", this.#chosenName(id)), tag), `${this.name(id)}\n${plain(id)}`);
    label.style.setProperty("--colour", `var(--${this.colour(id)})`);
    return label;
  }
}
