// A modal dialog with one action.
import { WorldError } from "./client.js";
import { button, make, type Child } from "./dom.js";
import { describe } from "./text.js";

/** The reasons with which the client fails a call that the node may have carried out. */
const unanswered = ["disconnected", "closed"];

/** Numbers the dialogs, since one can open over another. */
let made = 0;

/**
 * A call that has been sent cannot be taken back. So from the confirmation to the node's answer, nothing in the dialog
 * can be changed and nothing closes it: a dialog that was cancelled has done nothing, and every outcome is seen.
 */
export class Dialog {
  readonly body = make("div", "stack");
  readonly confirm: HTMLButtonElement;
  readonly cancel = button("Cancel", () => this.close());
  /** What confirming does. If it throws, the dialog shows why. */
  action: () => Promise<void> = () => Promise.resolve();
  /** It is called once the dialog has gone. */
  onClose: () => void = () => {};
  readonly #error = Object.assign(make("p", "error"), { role: "alert" });
  readonly #progress = Object.assign(make("span", "note"), { role: "status" });
  readonly #controls: HTMLFieldSetElement;
  readonly #element = make("dialog");
  /** Whether Escape would throw away something that was typed, and the user has yet to be warned of that. */
  #unwarned = false;

  constructor(title: Child[], verb: string, kind: "primary" | "danger") {
    this.confirm = make("button", kind, verb);
    const heading = Object.assign(make("h2", "", ...title), { id: `dialog-title-${++made}` });
    this.#controls = make("fieldset", "stack", this.body, this.#error, make("footer", "", this.#progress, this.cancel, this.confirm));
    const form = make("form", "stack", heading, this.#controls);
    form.onsubmit = (event) => {
      event.preventDefault();
      void this.#act();
    };
    form.oninput = () => (this.#error.textContent = "");
    this.#element.setAttribute("aria-labelledby", heading.id);
    this.#element.onkeydown = (event) => {
      if (event.key === "Escape" && this.#unwarned && !this.#pending) {
        event.preventDefault();
        this.#unwarned = false;
        this.#progress.textContent = "Escape again discards what you typed.";
      } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        if (!event.repeat) {
          this.confirm.click();
        }
      } else if (event.key === "Enter" && event.repeat && !(event.target instanceof HTMLTextAreaElement)) {
        event.preventDefault();
      }
    };
    // A first confirmation can bring up a warning. Neither a key that is held down nor a double click may pass that unread.
    this.confirm.onclick = (event) => (event.detail > 1 ? event.preventDefault() : undefined);
    this.#element.oncancel = (event) => (this.#pending ? event.preventDefault() : undefined);
    // Browsers let a second Escape close a dialog that refused the first.
    this.#element.onclose = () => (this.#pending && this.#element.isConnected ? this.#element.showModal() : this.#remove());
    this.#element.append(form);
  }

  get #pending(): boolean {
    return this.#controls.disabled;
  }

  show(...body: Child[]): void {
    this.body.append(...body.filter((child) => child !== false && child !== undefined));
    document.body.append(this.#element);
    this.#element.showModal();
  }

  /** Marks the dialog as holding typed text, which then survives a stray Escape and the loss of the node. */
  keepDraft(): void {
    this.#unwarned = true;
    this.#element.classList.add("draft");
    this.#progress.textContent = "";
  }

  /** Says how the action is going. */
  report(progress: string): void {
    this.#progress.textContent = progress;
  }

  close(): void {
    this.#setPending(false);
    this.#element.close();
  }

  /** Shows the outcome in place of the question. */
  finish(...outcome: Node[]): void {
    this.#setPending(false);
    this.body.replaceChildren(...outcome);
    this.confirm.remove();
    this.cancel.textContent = "Done";
    this.cancel.focus();
  }

  /** Runs work that changes nothing, such as a preview, and shows why if it fails. */
  async attempt(work: () => Promise<void>): Promise<void> {
    this.#error.textContent = "";
    try {
      await work();
    } catch (error) {
      this.#error.textContent = describe(error);
    }
  }

  #remove(): void {
    this.#element.remove();
    this.onClose();
  }

  async #act(): Promise<void> {
    const focused = document.activeElement as HTMLElement | null;
    this.#error.textContent = "";
    this.#setPending(true);
    try {
      await this.action();
    } catch (error) {
      const unknown = error instanceof WorldError && unanswered.includes(error.reason);
      this.#error.textContent = unknown ? "The connection to the node was lost, so this may or may not have been done. Check when it is back." : describe(error);
      if (unknown) {
        this.cancel.textContent = "Close";
      }
    }
    if (this.#pending) { // it has neither closed nor finished
      this.#setPending(false);
      focused?.focus();
    }
  }

  #setPending(pending: boolean): void {
    this.#controls.disabled = pending;
    this.#progress.textContent = pending ? "Working… This cannot be cancelled now." : "";
  }
}

/** Returns a box to tick, and the label that holds it. */
export function checkbox(text: string, checked = false): [HTMLInputElement, HTMLLabelElement] {
  const box = Object.assign(make("input"), { type: "checkbox", checked });
  return [box, make("label", "check", box, text)];
}

/** Returns a menu of values by their labels. */
export function menu(choices: Record<string, string | number>, chosen: string | number): HTMLSelectElement {
  return make("select", "", ...Object.entries(choices).map(([label, value]) => new Option(label, String(value), false, value === chosen)));
}
