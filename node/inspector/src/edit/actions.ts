// The buttons and shortcuts that change keys. Each is offered only if the node says that this member may write the key.
import { WorldError, type Revision } from "../client.js";
import { Dialog } from "../dialog.js";
import { byId, make, setText } from "../dom.js";
import { rowFor } from "../routes.js";
import { quietly, type Session } from "../session.js";
import { describe } from "../text.js";
import { Editor } from "./editor.js";
import { askToErase } from "./erase.js";
import { KeyWriter, type Held } from "./write.js";

const shortcuts: Record<string, string> = { n: "add-key", e: "edit-key", Delete: "erase-key" };

/** What the node has said of the selected key. */
interface Access {
  allowed: boolean;
  /** Why not. */
  message?: string;
  /** It has a private value that this member cannot read, and so is not in the tree. */
  unreadable: boolean;
}

export class KeyActions {
  /** It is called when `canPutBack` may answer otherwise. */
  onChange: () => void = () => {};
  #access?: Access;
  #opening = false;

  constructor(readonly session: Session) {
    session.on(["select", "place"], () => this.#learn(undefined));
    // "room" comes every second, which covers a change of role or of routes, and private writes, of which no watch is told.
    session.on(["select", "place", "room"], () => void quietly(this.#ask()));
    session.world.on("change", ({ changes }) => changes.some(({ key }) => key === session.selected) && this.#draw());
    byId("add-key").onclick = () => new Editor(new KeyWriter(session), { prefix: this.#prefix });
    byId("edit-key").onclick = () => void this.#open((writer, key, held) => new Editor(writer, { key, held }));
    byId("erase-key").onclick = () => void this.#open(askToErase);
    byId("left").addEventListener("keydown", (event) => {
      const id = shortcuts[event.key];
      if (id && !byId(id).hidden && !(event.ctrlKey || event.metaKey || event.altKey) && !(event.target instanceof HTMLInputElement)) {
        event.preventDefault();
        byId(id).click();
      }
    });
  }

  /** An add has no value of its own. A counter's last set is current, and putting it back takes away the adds since. */
  canPutBack({ value, current }: Revision): boolean {
    const counted = () => Number.isInteger(value) && value !== this.session.world.get(this.session.selected ?? "");
    return !!this.#access?.allowed && value !== undefined && (!current || counted());
  }

  putBack(revision: Revision): void {
    void this.#open((writer, key, held) => new Editor(writer, { key, held, revision }));
  }

  /** Where a new key starts: under the selected branch, or beside the selected key. */
  get #prefix(): string {
    const { selected, world, roster } = this.session;
    if (selected === undefined) {
      return "";
    }
    const prefix = !world.has(selected) && world.keys(selected + ":").length > 0 ? selected + ":" : selected.slice(0, selected.lastIndexOf(":") + 1);
    const spelt = roster.spell(prefix);
    return roster.unspell(spelt) === prefix ? spelt : "";
  }

  /** Reads the selected key from the node, since the mirror has neither lifetimes nor unreadable values, and opens a dialog on it. */
  async #open(show: (writer: KeyWriter, key: string, held: Held) => void): Promise<void> {
    const key = this.session.selected;
    if (key === undefined || this.#opening) {
      return;
    }
    const writer = new KeyWriter(this.session);
    this.#opening = true;
    try {
      show(writer, key, await writer.read(key));
    } catch (error) {
      const dialog = new Dialog(["The key cannot be read"], "", "primary");
      dialog.show();
      dialog.finish(make("p", "error", describe(error)));
    }
    this.#opening = false;
  }

  async #ask(): Promise<void> {
    const { selected: key, map, world, routes } = this.session;
    if (!key) {
      return this.#draw();
    }
    const { allowed, message } = await world.call("can_write", { key });
    const unreadable = !!rowFor(routes, key)?.read && !world.has(key) &&
      (await world.call("get", { key }).then(() => false, (error) => error instanceof WorldError && error.reason === "forbidden"));
    if (key === this.session.selected && map === this.session.map) {
      this.#learn({ allowed, message, unreadable });
    }
  }

  #learn(access: Access | undefined): void {
    const differs = access?.allowed !== this.#access?.allowed;
    this.#access = access;
    this.#draw();
    if (differs) {
      this.onChange();
    }
  }

  #draw(): void {
    const { session } = this;
    const { allowed = false, message = "", unreadable = false } = this.#access ?? {};
    const hasValue = unreadable || session.world.has(session.selected ?? "");
    byId("add-key").hidden = !session.isAtLeast("read-only") || !session.hasRoutes;
    byId("edit-key").hidden = byId("erase-key").hidden = !allowed || !hasValue || !session.hasRoutes;
    byId("detail-locked").hidden = !message || !hasValue;
    setText(byId("detail-locked"), message && `You cannot change this key: ${describe(message)}`);
  }
}
