// What the dialogs that write a key share: they stay in their map, and never overwrite a change that they have not shown.
import { WorldError } from "../client.js";
import { checkbox, type Dialog } from "../dialog.js";
import { chip, make } from "../dom.js";
import { isMapScoped } from "../routes.js";
import type { Session } from "../session.js";
import { plain } from "../text.js";
import { openable } from "../values.js";
import { Changed, type Change, type Held, type KeyWriter } from "./write.js";

/** Milliseconds after which a write is taken to be waiting for the room's authority. */
const slowAfter = 1500;

export class Guard {
  /** Where it shows a change that was made meanwhile. */
  readonly element = Object.assign(make("div", "stack warning"), { hidden: true });
  /** A key that a game writes all the time has always changed again, and a room with no authority can check nothing. */
  readonly #regardless = checkbox("Do not check again for changes");
  /** How the dialog's button looks until there is something to overwrite. */
  readonly #usual: { textContent: string; className: string };

  /** `seen` is what the user has been shown of the key. */
  constructor(readonly dialog: Dialog, readonly writer: KeyWriter, public seen: Held) {
    this.#usual = { textContent: dialog.confirm.textContent, className: dialog.confirm.className };
    writer.session.pins++;
    dialog.onClose = () => writer.session.pins--;
  }

  /** Forgets what it showed, because the dialog is now about another key. */
  reset(): void {
    this.seen = {};
    Object.assign(this.dialog.confirm, this.#usual);
    this.element.hidden = true;
    this.#regardless[0].checked = false;
  }

  /** Makes the change and closes the dialog, or throws. */
  async write(key: string, change: Change): Promise<void> {
    const timer = setTimeout(() => this.dialog.report("Waiting up to 20 s for the room's authority… This cannot be cancelled now."), slowAfter);
    try {
      await this.writer.write(key, change, this.#regardless[0].checked ? undefined : this.seen);
      this.dialog.close();
    } catch (error) {
      if (error instanceof Changed) {
        this.seen = error.held;
        Object.assign(this.dialog.confirm, { textContent: `${this.#usual.textContent} anyway`, className: "danger" });
        this.#warn(make("p", "", "The key now holds this. Go ahead anyway, or cancel to leave it."), showHeld(this.writer.session, error.held));
      } else if (error instanceof WorldError && error.reason === "unreachable") {
        this.#warn(make("p", "", "Only the room's authority can check that nobody has changed the key. It is safe to try again, or you can do without the check."));
      }
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  #warn(...parts: HTMLElement[]): void {
    this.element.replaceChildren(...parts, this.#regardless[1]);
    this.element.hidden = false;
  }
}

export function showHeld({ roster }: Session, { value, writer }: Held): HTMLElement {
  return make("div", "revision", !!writer && roster.label(writer), value !== undefined ? openable(value) : chip(writer === undefined ? "no value" : "private", ""));
}

export function showKey({ roster }: Session, key: string): HTMLElement {
  return make("p", "key-name", roster.spell(key));
}

export function scopeOf({ routes, map }: Session, key: string): string {
  return isMapScoped(routes, key) ? `in the map ${plain(map, 60)} only` : "for the whole room";
}
