// The dialog that gives a key a value: a new key, an edit, an add to a counter, or a revision put back.
import type { Revision, Value } from "../client.js";
import { checkbox, Dialog, menu } from "../dialog.js";
import { make } from "../dom.js";
import { ownerOf, personOf, rowFor } from "../routes.js";
import { quietly, type Session } from "../session.js";
import { dated, describe, moment } from "../text.js";
import { editable, parse, typeChanges, typeOf } from "./json.js";
import { Guard, scopeOf, showHeld, showKey } from "./guard.js";
import type { Change, Held, KeyWriter } from "./write.js";

const lifetimes = { "no limit": "", "a minute": 60, "an hour": 3600, "a day": 86_400, "a week": 604_800 };
const mostTypeChanges = 3;

/** What the editor starts from: the first part of a new key, or a key with what it holds. */
export type Subject = { prefix: string } | { key: string; held: Held; revision?: Revision };

export class Editor {
  readonly #session: Session;
  readonly #dialog: Dialog;
  readonly #guard: Guard;
  /** What the key held when the dialog opened. */
  readonly #held: Held;
  readonly #name = Object.assign(make("input", "code"), { required: true, autocomplete: "off", spellcheck: false });
  readonly #text = Object.assign(make("textarea", "editor"), { required: true, spellcheck: false, rows: 8 });
  readonly #amount = Object.assign(make("input", "code"), { autocomplete: "off", placeholder: "such as 5 or -5" });
  readonly #operation = menu({ "Set it": "set", "Add to it": "add" }, "set");
  readonly #channel: HTMLSelectElement;
  readonly #lifetime: HTMLSelectElement;
  readonly #fate = make("p", "hint");
  readonly #refusal = Object.assign(make("p", "error"), { role: "status" });
  readonly #retyped = Object.assign(make("div", "stack warning"), { hidden: true });
  readonly #allowRetyping = checkbox("Change the type");

  constructor(writer: KeyWriter, readonly subject: Subject) {
    const { held = {}, revision } = "key" in subject ? subject : {};
    const [title, verb] = "prefix" in subject ? ["Add a key", "Add key"] : revision ? ["Put back this revision", "Put back"] : ["Edit this key", "Write"];
    const unreadable = held.writer !== undefined && held.value === undefined;
    const { value, expires } = revision ?? held;
    // A revision whose lifetime is over would vanish as soon as it was put back.
    const until = revision && expires && Date.parse(expires) < Date.now() ? undefined : expires;
    this.#session = writer.session;
    this.#held = held;
    this.#dialog = new Dialog([title], verb, unreadable ? "danger" : "primary");
    this.#guard = new Guard(this.#dialog, writer, held);
    this.#channel = menu({ durable: "durable", realtime: "realtime" }, !revision && held.value !== undefined && !held.version ? "realtime" : "durable");
    this.#lifetime = menu({ ...(until && { [`until ${dated(until)}`]: until }), ...lifetimes }, until ?? "");
    this.#text.value = value === undefined ? "" : editable(value);
    this.#name.value = "prefix" in subject ? subject.prefix : "";

    this.#name.oninput = () => {
      this.#guard.reset();
      void quietly(this.#askIfAllowed());
    };
    this.#text.oninput = () => {
      this.#retyped.hidden = true;
      this.#allowRetyping[0].checked = false;
    };
    this.#dialog.body.oninput = () => {
      this.#dialog.keepDraft();
      this.#draw();
    };
    this.#dialog.action = () => this.#write();
    this.#dialog.show(
      "key" in subject ? showKey(this.#session, subject.key) : make("label", "", "Key (@name is a member's id)", this.#name),
      this.#refusal,
      revision && make("div", "", make("p", "hint", "It now holds"), showHeld(this.#session, held)),
      unreadable && make("p", "warning", "The key has a private value that this node cannot read. You will not be able to put that back."),
      make("label", "", revision ? `The value of ${moment(revision.time)}, as JSON` : "Value, as JSON", this.#text),
      make("label", "", "Amount", this.#amount),
      make("div", "line", make("label", "", "Counter", this.#operation), make("label", "", "Channel", this.#channel), make("label", "", "Lifetime", this.#lifetime)),
      this.#fate, this.#retyped, this.#guard.element,
    );
    this.#draw();
    const first = "prefix" in subject ? this.#name : this.#text;
    first.focus();
    first.setSelectionRange(this.#name.value.length, this.#name.value.length);
  }

  get #key(): string {
    return "key" in this.subject ? this.subject.key : this.#session.roster.unspell(this.#name.value);
  }

  get #adding(): boolean {
    return this.#operation.value === "add";
  }

  /** Whether the key may take either channel. A stored value stays stored, since to make it realtime would be to lose it. */
  get #hasChoice(): boolean {
    const row = rowFor(this.#session.routes, this.#key);
    const realtimeNow = this.#held.value !== undefined && !this.#held.version;
    return this.#key !== "" && !this.#held.version && (!row || !!row.promotable || (row.channel === "durable" && realtimeNow));
  }

  get #durable(): boolean {
    return this.#hasChoice ? this.#channel.value === "durable" : !!this.#held.version || rowFor(this.#session.routes, this.#key)?.channel !== "realtime";
  }

  #draw(): void {
    const { routes, roster } = this.#session;
    const [key, adding, durable] = [this.#key, this.#adding, this.#durable];
    const isPrivate = rowFor(routes, key)?.read === "author";
    const isCounter = !!this.#held.version && typeOf(this.#held.value ?? null) === "an integer" && !isPrivate && !("revision" in this.subject);
    const shown = [[this.#text, !adding], [this.#amount, adding], [this.#operation, isCounter], [this.#channel, this.#hasChoice], [this.#lifetime, durable && !adding]] as const;
    for (const [control, visible] of shown) {
      control.disabled = control.parentElement!.hidden = !visible;
    }
    this.#lifetime.closest<HTMLElement>(".line")!.hidden = !isCounter && !this.#hasChoice && !durable;
    const reader = ownerOf(routes, key) ?? personOf(routes, key) ?? "";
    this.#fate.textContent = key === "" ? "" : [
      durable ? `It is stored ${scopeOf(this.#session, key)}.` : `It is realtime, ${scopeOf(this.#session, key)}, so it is not saved and has no history.`,
      !durable && rowFor(routes, key)?.on_leave !== "keep" && "It may go when this page closes or leaves the map.",
      isPrivate && `It is private: only ${roster.has(reader) ? roster.name(reader) : "the member named in the key"} and this node can read it.`,
      isCounter && (adding ? "An add counts together with everyone else's." : "Setting a counter drops the adds that are still on their way. Add to it to keep them."),
    ].filter(Boolean).join(" ");
  }

  /** Says why this member may not write the key, while its name is being typed. */
  async #askIfAllowed(): Promise<void> {
    const key = this.#key;
    this.#refusal.textContent = "";
    const { message = "" } = await this.#session.world.call("can_write", { key });
    if (key === this.#key) {
      this.#refusal.textContent = describe(message);
    }
  }

  async #write(): Promise<void> {
    const key = this.#key;
    this.#refusal.textContent = ""; // the node is about to say it again
    await this.#guard.write(key, this.#adding ? this.#readAmount() : this.#readValue());
    if ("prefix" in this.subject) {
      this.#session.select(key);
    }
  }

  #readAmount(): Change {
    const amount = this.#amount.value.trim();
    if (!/^[+-]?\d+$/.test(amount)) {
      throw new Error("The amount must be a whole number, such as 5 or -5.");
    }
    return { add: BigInt(amount) };
  }

  #readValue(): Change {
    const value = parse(this.#text);
    const { value: lifetime } = this.#lifetime;
    this.#checkTypes(value);
    return { value, durable: this.#durable, lifetime: lifetime === "" ? undefined : Number(lifetime) || lifetime };
  }

  /** Typing 2 over 1.5 makes an integer of a double, which a game may not expect, so a change of type must be asked for. */
  #checkTypes(value: Value): void {
    const before = "key" in this.subject ? (this.subject.revision ?? this.#held).value : undefined;
    const changes: string[] = [];
    for (const change of typeChanges(before ?? null, value)) {
      if (changes.push(change) === mostTypeChanges) {
        break;
      }
    }
    if (changes.length > 0 && !this.#allowRetyping[0].checked) {
      this.#retyped.replaceChildren(...changes.map((change) => make("p", "", change)), this.#allowRetyping[1]);
      this.#retyped.hidden = false;
      throw new Error("Nothing was changed. Keep the type, or tick the box to change it.");
    }
  }
}
