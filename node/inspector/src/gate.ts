// The token: where it comes from, and the page that asks for one.
import { byId } from "./dom.js";

/** Moves the token and the room from the address bar to the tab's storage, and returns the token that is stored. */
export function takeCredentials(): string | undefined {
  const given = new URLSearchParams(location.hash.slice(1));
  const token = given.get("token");
  if (token) {
    sessionStorage.clear(); // a new link says afresh where to look
    sessionStorage.setItem("token", token);
    sessionStorage.setItem("room", given.get("room") ?? "");
  }
  history.replaceState(null, "", location.pathname);
  // A new link to the same node differs only in its fragment, which does not load the page again.
  onhashchange = () => location.reload();
  return sessionStorage.getItem("token") ?? undefined;
}

export function showGate(title: string, why: string): void {
  document.querySelectorAll("dialog:not(.draft)").forEach((dialog) => dialog.remove()); // a draft stays, to be copied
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
