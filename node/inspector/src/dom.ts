// Making and updating elements. Strings only ever become text nodes.

export type Child = Node | string | false | undefined;

/** Returns an element of index.html. */
export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (!element) {
    throw new Error(`the page has no #${id}`);
  }
  return element as T;
}

export function make<K extends keyof HTMLElementTagNameMap>(tag: K, className = "", ...children: Child[]): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  if (className) {
    element.className = className;
  }
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function button(label: Child, action: () => void, className = ""): HTMLButtonElement {
  return Object.assign(make("button", className, label), { type: "button", onclick: action });
}

export function chip(text: string, kind = text): HTMLElement {
  return make("span", `chip ${kind}`, text);
}

export function titled<T extends HTMLElement>(element: T, title: string): T {
  element.title = title;
  return element;
}

/** Leaves the element alone if it says that already, which keeps a selection and saves a layout. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) {
    element.textContent = text;
  }
}

/** Makes these the children, keeping each old one that looks the same, and with it the keyboard's focus. */
export function setChildren(parent: Element, children: Element[]): void {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) {
      parent.append(child);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
  while (parent.children.length > children.length) {
    parent.lastElementChild?.remove();
  }
}

/** Replaces the children, and gives the focus back to the control that had it, or to a new one with the same label. */
export function replaceKeepingFocus(parent: Element, children: Element[]): void {
  const focused = parent.contains(document.activeElement) ? (document.activeElement as HTMLElement) : undefined;
  parent.replaceChildren(...children);
  if (focused) {
    const successor = [...parent.querySelectorAll("button")].find(({ ariaLabel }) => ariaLabel !== null && ariaLabel === focused.ariaLabel);
    (focused.isConnected ? focused : (successor ?? parent.closest<HTMLElement>("[tabindex]")))?.focus({ preventScroll: true });
  }
}

/** Returns a button for one row of a list, whose label for a screen reader says which. */
export function rowButton(verb: string, subject: string, action: () => void): HTMLButtonElement {
  return Object.assign(button(verb, action, "small"), { ariaLabel: `${verb} ${subject}` });
}

/** Returns list items for the first of these, and one that counts the rest. */
export function firstOf<T>(items: T[], most: number, item: (of: T) => HTMLElement): HTMLElement[] {
  const shown = items.slice(0, most).map(item);
  return items.length > most ? [...shown, make("li", "note", `and ${(items.length - most).toLocaleString("en")} more`)] : shown;
}

/** Returns a function that asks for one call of draw before the next frame, however often it is called. */
export function perFrame(draw: () => void): () => void {
  let asked = false;
  return () => {
    if (!asked) {
      asked = true;
      requestAnimationFrame(() => {
        asked = false;
        draw();
      });
    }
  };
}

/** Copies text, and says on the button how it went. Browsers allow it only on loopback and HTTPS. */
export async function copy(text: string, from: HTMLElement): Promise<void> {
  const label = (from.dataset.label ??= from.textContent);
  try {
    await navigator.clipboard.writeText(text);
    from.textContent = "Copied";
  } catch {
    from.textContent = "Not allowed";
  }
  setTimeout(() => (from.textContent = label), 1200);
}
