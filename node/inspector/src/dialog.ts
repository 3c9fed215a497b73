// A modal dialog with one action.
import { button, make, type Child } from "./dom.js";
import { describe } from "./text.js";

export class Dialog {
  readonly body = make("div", "stack");
  readonly confirm: HTMLButtonElement;
  readonly cancel = button("Cancel", () => this.close());
  /** What confirming does. If it throws, the dialog shows why. */
  action: () => Promise<void> = () => Promise.resolve();
  readonly #error = make("p", "error");
  readonly #element = make("dialog");

  constructor(title: Child[], verb: string, kind: "primary" | "danger") {
    this.confirm = make("button", kind, verb);
    this.#error.role = "alert";
    const heading = Object.assign(make("h2", "", ...title), { id: "dialog-title" });
    const form = make("form", "stack", heading, this.body, this.#error, make("footer", "", this.cancel, this.confirm));
    form.onsubmit = (event) => {
      event.preventDefault();
      this.confirm.disabled = true;
      void this.attempt(this.action).then(() => (this.confirm.disabled = false));
    };
    this.#element.setAttribute("aria-labelledby", heading.id);
    this.#element.onclose = () => this.#element.remove();
    this.#element.append(form);
  }

  show(...body: Child[]): void {
    this.body.append(...body.filter((child) => child !== false && child !== undefined));
    document.body.append(this.#element);
    this.#element.showModal();
  }

  close(): void {
    this.#element.close();
  }

  /** Shows the outcome in place of the question. */
  finish(...outcome: Node[]): void {
    this.body.replaceChildren(...outcome);
    this.confirm.remove();
    this.cancel.textContent = "Done";
    this.cancel.focus();
  }

  async attempt(work: () => Promise<void>): Promise<void> {
    this.#error.textContent = "";
    try {
      await work();
    } catch (error) {
      this.#error.textContent = describe(error);
    }
  }
}

/** Returns a menu of values by their labels. */
export function menu(choices: Record<string, string | number>, chosen: string | number): HTMLSelectElement {
  return make("select", "", ...Object.entries(choices).map(([label, value]) => new Option(label, String(value), false, value === chosen)));
}
