// Drawing what stands still: the grid, the chunks by tier, and their collision.
import type { XYZ } from "../client.js";
import { colour } from "../theme.js";
import type { Camera } from "./camera.js";
import type { Chunk, Terrain } from "./terrain.js";

/** Below this many pixels a chunk is only a square, without its grid lines or its collision. */
const leastDetailed = 12;
const largestPicture = 2048;
/** The milliseconds of a frame that go to painting collision. */
const paintingBudget = 6;
/** Past this many shapes in memory, no more are fetched. */
const mostShapes = 4_000_000;

/** Reports whether it is finished. If not, another call draws more. */
export function drawGround(pen: CanvasRenderingContext2D, camera: Camera, terrain: Terrain): boolean {
  const { size, bounds } = terrain.manifest;
  const { width, height } = camera.screen;
  const side = size * camera.scale;
  const left = (x: number) => Math.round(camera.left(x * size));
  const top = (z: number) => Math.round(camera.top(z * size));
  const square = ([x, , z]: XYZ) => [left(x), top(z), Math.max(1, left(x + 1) - left(x)), Math.max(1, top(z + 1) - top(z))] as const;
  const visible = ([x, , z]: XYZ) => left(x) < width && left(x + 1) >= 0 && top(z) < height && top(z + 1) >= 0;
  const fill = (name: string, coords: Iterable<XYZ>) => {
    pen.fillStyle = colour(name);
    for (const coord of coords) {
      if (visible(coord)) {
        pen.fillRect(...square(coord));
      }
    }
  };

  // From above, a column of chunks has the tier of its nearest.
  const columns = { near: new Map<string, XYZ>(), far: new Map<string, XYZ>() };
  const written: Chunk[] = [];
  let shapes = 0;
  for (const chunk of terrain.loaded.values()) {
    const column = columnOf(chunk.coord);
    columns.far.set(column, chunk.coord);
    if (chunk.tier === "near") {
      columns.near.set(column, chunk.coord);
    }
    shapes += chunk.shapes?.count ?? 0;
    if (chunk.cid && side >= leastDetailed && visible(chunk.coord)) {
      written.push(chunk);
    } else {
      chunk.picture = undefined;
    }
  }
  fill("far", columns.far.values());
  fill("near", columns.near.values());
  // This tint goes over the tiers, so that a chunk with nothing solid in it still shows.
  pen.globalAlpha = 0.13;
  fill("muted", new Map([...terrain.written.values()].filter(visible).map((coord) => [columnOf(coord), coord])).values());
  pen.globalAlpha = 1;

  let finished = true;
  const deadline = performance.now() + paintingBudget;
  const pixels = Math.min(largestPicture, 2 ** Math.ceil(Math.log2(side * devicePixelRatio)));
  for (const chunk of written.sort((a, b) => Number(b.tier === "near") - Number(a.tier === "near"))) {
    if (shapes < mostShapes) {
      terrain.want(chunk);
    }
    if (chunk.shapes && chunk.picture?.width !== pixels && (finished &&= performance.now() < deadline)) {
      const floor = chunk.coord[1] * size;
      chunk.picture = chunk.shapes.paint(pixels, (bounds?.min[1] ?? 0) - floor, (bounds?.max[1] ?? 8) - floor);
    }
  }
  const solid = new Set(written.filter((chunk) => chunk.shapes?.count !== 0).map(({ coord }) => columnOf(coord)));
  written.filter(({ coord }) => !solid.has(columnOf(coord))).forEach(({ coord }) => hatch(pen, ...square(coord)));
  for (const { coord, picture, tier } of written.sort((a, b) => a.coord[1] - b.coord[1])) {
    if (picture) {
      pen.globalAlpha = tier === "near" ? 1 : 0.5;
      pen.drawImage(picture, ...square(coord));
    }
  }
  pen.globalAlpha = 0.4;
  fill("bad", [...terrain.failed.values()].map(({ coord }) => coord));

  if (side >= leastDetailed) {
    const [x, z] = camera.ground(0, 0).map((metres) => Math.floor(metres / size)) as [number, number];
    pen.globalAlpha = 0.14;
    pen.fillStyle = colour("muted");
    for (let i = 0; i <= Math.max(width, height) / side + 1; i++) {
      pen.fillRect(left(x + i), 0, 1, height);
      pen.fillRect(0, top(z + i), width, 1);
    }
  }
  pen.globalAlpha = 0.8;
  for (const [area, name] of [[columns.far, "durable"], [columns.near, "accent"]] as const) {
    pen.fillStyle = colour(name);
    for (const coord of area.values()) {
      const [x, , z] = coord;
      const [l, t, w, h] = square(coord);
      const edges = [[x - 1, z, [l, t, 1, h]], [x + 1, z, [l + w, t, 1, h + 1]], [x, z - 1, [l, t, w, 1]], [x, z + 1, [l, t + h, w, 1]]] as const;
      for (const [nextX, nextZ, edge] of visible(coord) ? edges : []) {
        if (!area.has(`${nextX},${nextZ}`)) {
          pen.fillRect(edge[0], edge[1], edge[2], edge[3]);
        }
      }
    }
  }
  return finished;
}

function columnOf([x, , z]: XYZ): string {
  return `${x},${z}`;
}

/** Marks a column whose chunks have content, and no collision to paint. */
function hatch(pen: CanvasRenderingContext2D, left: number, top: number, width: number, height: number): void {
  const lines = 6;
  pen.strokeStyle = colour("muted");
  pen.beginPath();
  for (let i = 1; i < 2 * lines; i++) {
    const [along, past] = [Math.min(i / lines, 1), Math.max(i / lines - 1, 0)];
    pen.moveTo(left + along * width, top + past * height);
    pen.lineTo(left + past * width, top + along * height);
  }
  pen.stroke();
}
