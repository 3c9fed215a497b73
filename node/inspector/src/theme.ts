// Light and dark, and the style sheet's colours for the canvases.
import { byId, make } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const listeners: (() => void)[] = [];
const resolved = new Map<string, string>();

/** Returns a colour of the palette, such as "accent", as rgb(). */
export function colour(name: string): string {
  let value = resolved.get(name);
  if (!value) {
    const probe = document.body.appendChild(make("i"));
    probe.style.color = `var(--${name})`;
    resolved.set(name, (value = getComputedStyle(probe).color));
    probe.remove();
  }
  return value;
}

export function onTheme(listener: () => void): void {
  listeners.push(listener);
}

export function startTheme(): void {
  const apply = () => {
    document.documentElement.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    resolved.clear();
    listeners.forEach((listener) => listener());
  };
  system.onchange = apply;
  byId("theme").onclick = () => {
    const dark = document.documentElement.dataset.theme !== "dark";
    if (dark === system.matches) {
      localStorage.removeItem("theme");
    } else {
      localStorage.setItem("theme", dark ? "dark" : "light");
    }
    apply();
  };
  apply();
}
