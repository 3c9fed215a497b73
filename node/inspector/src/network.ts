// Graphs of the room's traffic, and of each member's round trip.
import { byId, make, setText } from "./dom.js";
import { Graph } from "./graph.js";
import type { Session } from "./session.js";
import { milliseconds, rate } from "./text.js";

export function showNetwork(session: Session): void {
  const traffic = new Graph(byId("traffic"), 1000, rate, true);
  const latency = new Graph(byId("latency"), 1, milliseconds, false);
  const [inward, outward] = ["accent", "both"].map((colour) => {
    const label = make("span", "who");
    label.style.setProperty("--colour", `var(--${colour})`);
    return label;
  }) as [HTMLElement, HTMLElement];
  let last: { time: number; sent: number; received: number } | undefined;

  session.on(["inspection"], () => {
    if (!session.inspection) {
      last = undefined;
      [traffic, latency].forEach((graph) => graph.clear());
      ["traffic-now", "latency-now"].forEach((id) => byId(id).replaceChildren());
      return;
    }
    const { sent, received, links } = session.inspection;
    const time = performance.now();
    if (last) {
      const seconds = (time - last.time) / 1000;
      const [down, up] = [Math.max(0, received - last.received) / seconds, Math.max(0, sent - last.sent) / seconds];
      traffic.add(time, [{ id: "in", colour: "accent", value: down }, { id: "out", colour: "both", value: up }]);
      setText(inward, `${rate(down)} in`);
      setText(outward, `${rate(up)} out`);
      byId("traffic-now").replaceChildren(inward, outward);
    }
    last = { time, sent, received };

    const trips = links.flatMap(({ member, rtt_ms }) => (rtt_ms === undefined ? [] : [{ id: member, colour: session.roster.colour(member), value: rtt_ms }]));
    latency.add(time, trips);
    const slowest = milliseconds(Math.max(...trips.map((trip) => trip.value)));
    setText(byId("latency-now"), trips.length > 1 ? `up to ${slowest}` : trips.length > 0 ? slowest : links.length > 0 ? "no answer" : "nobody else is online");
  });
}
