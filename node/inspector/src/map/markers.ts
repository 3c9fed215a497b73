// Drawing what moves: entities by tier, players by name, and the focus.
import { font } from "../canvas.js";
import type { XYZ } from "../client.js";
import { shortName } from "../roster.js";
import type { Session } from "../session.js";
import { colour } from "../theme.js";
import type { Actor, Actors } from "./actors.js";
import type { Camera } from "./camera.js";

/** How many markers of each tier are drawn, and how many players can be on the screen and still be named. */
const [mostMarkers, mostNames] = [1500, 24];
/** How many pixels from a marker still point at it. */
const reach = 10;

export interface Marker {
  actor: Actor;
  left: number;
  top: number;
}

/** Returns the markers that it has drawn. */
export function drawMarkers(pen: CanvasRenderingContext2D, camera: Camera, actors: Actors, session: Session, focus: XYZ): Marker[] {
  const drawn: Record<Actor["kind"], Marker[]> = { saved: [], background: [], active: [], player: [] };
  for (const group of [actors.entities, actors.players]) {
    group.forEach((actor) => {
      const position = drawn[actor.kind].length < mostMarkers && actors.where(actor);
      const [left, top] = position ? [camera.left(position[0]), camera.top(position[2])] : [NaN, NaN];
      if (left > -reach && top > -reach && left < camera.screen.width + reach && top < camera.screen.height + reach) {
        drawn[actor.kind].push({ actor, left, top });
      }
    });
  }

  drawCross(pen, camera.left(focus[0]), camera.top(focus[2]));
  const looks = [[drawn.saved, 3, "sunken", "muted"], [drawn.background, 4, "sunken", "entity"], [drawn.active, 6, "entity", "panel"]] as const;
  pen.lineWidth = 1.5;
  for (const [markers, radius, inside, outside] of looks) {
    [pen.fillStyle, pen.strokeStyle] = [colour(inside), colour(outside)];
    for (const { left, top } of markers) {
      pen.beginPath();
      [[-radius, 0], [0, -radius], [radius, 0], [0, radius]].forEach(([x, y]) => pen.lineTo(left + x!, top + y!));
      pen.closePath();
      pen.fill();
      pen.stroke();
    }
  }
  drawn.player.forEach((marker) => drawPlayer(pen, marker, session, drawn.player.length <= mostNames));

  const all = Object.values(drawn).flat();
  const chosen = all.find(({ actor }) => actor.key === session.selected);
  if (chosen) {
    pen.strokeStyle = colour("text");
    pen.beginPath();
    pen.arc(chosen.left, chosen.top, reach, 0, 2 * Math.PI);
    pen.stroke();
  }
  return all;
}

function drawCross(pen: CanvasRenderingContext2D, left: number, top: number): void {
  pen.fillStyle = colour("text");
  for (const from of [-15, 9]) {
    pen.fillRect(left + from, top - 0.5, 6, 1);
    pen.fillRect(left - 0.5, top + from, 1, 6);
  }
}

function drawPlayer(pen: CanvasRenderingContext2D, { actor, left, top }: Marker, { roster, world }: Session, named: boolean): void {
  const id = actor.key.split(":")[2] ?? "";
  const tint = colour(roster.colour(roster.has(id) ? id : (world.entry(actor.key)?.writer ?? "")));
  [pen.fillStyle, pen.strokeStyle] = [tint, colour("panel")];
  pen.beginPath();
  pen.arc(left, top, 6, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  if (named) {
    const name = roster.name(id, shortName);
    pen.font = font(11, 600);
    const width = Math.min(140, pen.measureText(name).width);
    pen.beginPath();
    pen.roundRect(left - width / 2 - 6, top - 28, width + 12, 17, 5);
    pen.fill();
    pen.fillStyle = colour("panel");
    pen.fillText(name, left - width / 2, top - 15.5, 140);
  }
}

export function markerAt(markers: Marker[], [left, top]: [number, number]): Marker | undefined {
  const distance = (marker: Marker) => Math.hypot(marker.left - left, marker.top - top);
  return markers.filter((marker) => distance(marker) <= reach).sort((a, b) => distance(a) - distance(b))[0];
}
