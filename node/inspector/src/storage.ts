// What a member stores, against the room's quota.
import type { Member } from "./client.js";
import { chip, make, titled } from "./dom.js";
import { rank } from "./routes.js";
import type { Session } from "./session.js";
import { count, size } from "./text.js";

/** A write that would pass the quota is refused, so a member is in trouble before it has used all of it. */
const nearlyFull = 0.9;

export function storageOf({ storage, quota }: Session, { member, role }: Member): HTMLElement[] {
  const stored = storage.get(member) ?? 0;
  const exact = `${count(stored)} bytes of its writes and blobs, as this node has them`;
  if (quota === 0 || role === "banned" || rank(role) >= rank("mod")) {
    return [titled(make("span", "note", `${size(stored)} stored${role === "banned" ? "" : ", no quota"}`), exact)];
  }
  const share = stored / quota;
  const gauge = Object.assign(make("span", share < nearlyFull ? "gauge" : "gauge error"), { ariaHidden: "true" });
  gauge.style.setProperty("--share", `${Math.min(Math.ceil(100 * share), 100)}%`);
  const parts = [gauge, titled(make("span", "note", `${size(stored)} of ${size(quota)}`), exact)];
  const wayOut = "It can erase some of its keys, or an admin can raise the quota with worldnode room settings --member-quota";
  return share < nearlyFull ? parts : [...parts, titled(chip(share < 1 ? "nearly full" : "full", "bad"), wayOut)];
}
