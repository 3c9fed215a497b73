import { distance, radius } from "./body.js";
import type { World, XYZ } from "./client.js";
import { places } from "./roster.js";

/** How far from the map's spawn to look, in cells. */
const reach = 16;

/**
 * Returns the middle of the free cell that is nearest to the map's spawn. The cells are dealt out among
 * the seats, so that players who arrive at once, and cannot see each other yet, choose different ones.
 */
export async function findSpawn(world: World, place: number, others: XYZ[]): Promise<XYZ> {
  const spawn = (await world.chunks().manifest())?.spawn as XYZ;
  const [middleX, middleZ] = [Math.floor(spawn[0]), Math.floor(spawn[2])];
  const spots: XYZ[] = [];
  for (let z = middleZ + reach - 1; z >= middleZ - reach; z--) {
    for (let x = middleX - reach; x < middleX + reach; x++) {
      const spot: XYZ = [x + 0.5, spawn[1], z + 0.5];
      if ((x + 3 * z) % places === place && others.every((other) => distance(spot, other) >= 1)) {
        spots.push(spot);
      }
    }
  }
  spots.sort((a, b) => distance(a, spawn) - distance(b, spawn));
  // Blocks, walls, trees and the fence on the water are the node's to know.
  const queries = spots.map(([x, y, z]) => ({ kind: "overlap" as const, at: [x, y + 0.5, z], radius }));
  const { results } = await world.call("collision.query", { queries });
  return spots.find((_, i) => results[i]?.hit === false) ?? spawn;
}
