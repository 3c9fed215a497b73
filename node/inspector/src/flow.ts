// How realtime keys reach each member, and whether this node's upload budget is slowing them.
import type { PeerLink } from "./client.js";
import { chip, make, titled } from "./dom.js";
import type { Roster } from "./roster.js";
import { counted, percent, perSecond, rate } from "./text.js";

/** From this share on, loss is shown as a fault. */
const highLoss = 0.05;

export function flowOf({ carrier, rate: packets, upload, loss, focused, via, slowed_to }: PeerLink, roster: Roster): HTMLElement[] {
  return [
    titled(chip(carrier), carrier === "datagram" ? "Realtime keys go as QUIC datagrams" : "Realtime keys go on a stream, where a lost packet holds up the next"),
    titled(make("span", "note", `${perSecond(packets)} out`), `Realtime packets sent to it, about ${rate(upload)} with headers`),
    loss !== undefined && titled(make("span", loss < highLoss ? "note" : "note error", `${percent(loss)} loss`), "The share of its datagrams that did not arrive here"),
    focused && titled(chip("focused"), "Positions outside its focus are sent to it twice a second"),
    slowed_to !== undefined && titled(chip(`slowed to ${perSecond(slowed_to)}`, "bad"), "The updates of each key that fit in this node's upload budget"),
    via !== undefined && titled(make("span", "note", "via ", roster.label(via)), "The host that forwards this node's keys to it"),
  ].filter((part) => part !== false);
}

/** Returns "" unless the budget is slowing someone. */
export function budgetNotice(links: PeerLink[]): string {
  const slowed = links.flatMap(({ slowed_to }) => slowed_to ?? []);
  return slowed.length === 0 ? ""
    : `The upload budget is slowing realtime keys to ${counted(slowed.length, "member")}. Raise --upload, have the games set a realtime focus, or add a preferred host.`;
}
