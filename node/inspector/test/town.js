// A walled town to look at: a voxel map that is made here and imported, with players and bots that move.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cli, folder } from "../../../testnet/js/harness.js";
import { client } from "./stage.js";

const side = 160;
export const centre = [side / 2, 1, -side / 2];

/** Returns how many voxels stand at a place, which is measured from the centre. */
function heightAt(x, y) {
  const radius = Math.hypot(x, y);
  const street = Math.abs(x) < 2.5 || Math.abs(y) < 2.5;
  const scatter = (a, b) => Math.abs(Math.sin(a * 127.1 + b * 311.7) * 43758.5) % 1;
  if ([1, 3, 5, 7].some((i) => Math.hypot(x - 35 * Math.cos((i * Math.PI) / 4), y - 35 * Math.sin((i * Math.PI) / 4)) < 3.6)) {
    return 10;
  }
  if (radius > 34 && radius < 36) {
    return street ? 1 : 7;
  }
  if (radius < 36) {
    const [i, j] = [Math.floor(x / 9), Math.floor(y / 9)];
    const [u, v] = [Math.abs(x - 9 * i - 4.5), Math.abs(y - 9 * j - 4.5)];
    const plot = Math.hypot(9 * i + 4.5, 9 * j + 4.5);
    const house = plot > 8 && plot < 28 && !street && u < 2.2 + 1.5 * scatter(i, j) && v < 2.2 + 1.5 * scatter(j, i);
    return radius < 1.8 ? 4 : house ? Math.round(6 + 3 * scatter(i + 9, j) - Math.min(u, 2)) : 1;
  }
  const hills = 1.6 + 2 * Math.sin(x / 11 + 1) * Math.cos(y / 13) + 1.5 * Math.sin((x + y) / 9);
  const coast = 66 + 7 * Math.sin(3 * Math.atan2(y, x)) + 4 * Math.sin(7 * Math.atan2(y, x));
  const river = Math.abs(radius - 41) < 2;
  return radius > coast || (river && !street) ? 0 : street || radius < 45 ? 1 : Math.max(1, Math.round(hills));
}

function section(id, content, children = Buffer.alloc(0)) {
  return Buffer.concat([Buffer.from(id), words(content.length, children.length), content, children]);
}

function words(...numbers) {
  return Buffer.from(new Uint32Array(numbers).buffer);
}

/** Imports the town as a map of the node's room, in chunks of 16 m. */
export function importTown(node, room, map) {
  const voxels = [];
  for (let x = 0; x < side; x++) {
    for (let y = 0; y < side; y++) {
      for (let z = heightAt(x + 0.5 - side / 2, y + 0.5 - side / 2) - 1; z >= 0; z--) {
        voxels.push(x, y, z, 1);
      }
    }
  }
  const model = [section("SIZE", words(side, side, 10)), section("XYZI", Buffer.concat([words(voxels.length / 4), Buffer.from(voxels)]))];
  const file = join(folder(), "town.vox");
  writeFileSync(file, Buffer.concat([Buffer.from("VOX "), words(150), section("MAIN", Buffer.alloc(0), Buffer.concat(model))]));
  return cli(node.data, "import", file, "--room", room, "--map", map, "--chunk-size", "16");
}

/** Returns a point on a circle around the centre. */
export function around(radius, angle) {
  const metres = (n) => Math.round(n * 100) / 100;
  return new client.Vec3(metres(centre[0] + radius * Math.cos(angle)), 1, metres(centre[2] + radius * Math.sin(angle)));
}

/** Calls step with the seconds so far, 30 times a second, until the test ends. */
export function animate(t, step) {
  const start = performance.now();
  const timer = setInterval(() => step((performance.now() - start) / 1000), 1000 / 30);
  t.after(() => clearInterval(timer));
  step(0);
}
