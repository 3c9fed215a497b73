// The token: where it comes from, and the page that asks for one.
import { byId } from "./dom.js";

/** Moves the token and the room from the address bar to the tab's storage, and returns what is stored. */
export function takeCredentials(): { token?: string; room?: string } {
  const given = new URLSearchParams(location.hash.slice(1));
  const token = given.get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    sessionStorage.setItem("room", given.get("room") ?? "");
  }
  history.replaceState(null, "", location.pathname);
  // A new link to the same node differs only in its fragment, which does not load the page again.
  onhashchange = () => location.reload();
  return { token: sessionStorage.getItem("token") ?? undefined, room: sessionStorage.getItem("room") || undefined };
}

export function showGate(title: string, why: string): void {
  document.querySelector("dialog")?.close();
  byId("app").hidden = true;
  byId("gate").hidden = false;
  byId("gate-title").textContent = title;
  byId("gate-why").textContent = why;
  byId("gate-form").onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", byId<HTMLInputElement>("gate-token").value.trim().replace(/^"|",?$/g, ""));
    location.reload();
  };
}
