// Game logic on a host: one function for each map that a player is in.
import type { Options, World } from "./world.js";

/**
 * A game's rules for one map. `world` is in that map and is its simulator, so listeners that are added before the first `await` miss nothing.
 * `signal` aborts once the last player has left, or another has taken the part. The world is closed when the function has ended too.
 */
export type Logic = (world: World, signal: AbortSignal) => void | Promise<void>;

/** It leaves the rest of a node's views for others. Players simulate any further maps themselves, if they may. */
const maxSimulated = 128;

type Open = (options: Options) => Promise<World>;

/** Runs logic in every occupied map of a room. It ends when `stop` aborts, the node is lost or logic fails, once all of them have ended. */
export async function simulateRoom(open: Open, room: string, logic: Logic, stop?: AbortSignal): Promise<void> {
  const control = await open({ game: false, mirror: [] });
  const running = new Map<string, AbortController>();
  const tasks = new Set<Promise<void>>();
  const failures: unknown[] = [];
  const start = (map: string) => {
    const occupied = new AbortController();
    const task = simulateMap(open, room, map, logic, occupied.signal)
      .catch((error: unknown) => {
        failures.push(error);
        control.close();
      })
      .finally(() => tasks.delete(task));
    running.set(map, occupied);
    tasks.add(task);
  };
  void aborted(stop).then(() => control.close());
  try {
    for (let known: string[] | undefined; ; ) {
      const maps: string[] = (known = (await control.call("map.occupied", { room, known })).maps);
      for (const [map, occupied] of running) {
        if (!maps.includes(map)) {
          occupied.abort();
          running.delete(map);
        }
      }
      maps.filter((map) => !running.has(map)).slice(0, maxSimulated - running.size).forEach(start);
    }
  } catch (error) {
    if (!stop?.aborted) {
      failures.push(error);
    }
  }
  control.close();
  running.forEach((occupied) => occupied.abort());
  await Promise.all(tasks);
  if (failures.length > 0) {
    throw failures[0];
  }
}

/** Gives each stint as the map's simulator a new World, so that no listener of the last one lingers. */
async function simulateMap(open: Open, room: string, map: string, logic: Logic, occupied: AbortSignal): Promise<void> {
  while (!occupied.aborted) {
    const world = await open({});
    const over = new AbortController();
    const end = () => over.abort();
    occupied.addEventListener("abort", end);
    try {
      if (!occupied.aborted) {
        await stint(world, room, map, logic, over);
      }
    } finally {
      occupied.removeEventListener("abort", end);
      end();
      world.on("write.rejected", () => {}); // or a write that closing cuts short would be an unhandled rejection
      world.close();
    }
  }
}

/** Waits in a map until the world is its simulator, and runs logic for as long as it stays so. */
async function stint(world: World, room: string, map: string, logic: Logic, over: AbortController): Promise<void> {
  let ran: Promise<void> | undefined;
  const failures: unknown[] = [];
  const fail = (error: unknown) => {
    if (!over.signal.aborted) { // after that, it is the logic's way of ending
      failures.push(error);
    }
    over.abort();
  };
  world.on("connection", ({ state }) => state !== "open" && over.abort());
  world.on("authority.changed", (leaders) => {
    if (leaders.map !== map || over.signal.aborted) {
      return;
    } else if (leaders.simulator === world.member) {
      ran ??= (async () => logic(world, over.signal))().catch(fail);
    } else if (ran) {
      over.abort();
    }
  });
  await world.call("room.enter", { room }).then(async (place) => place.map === map || world.call("map.enter", { map })).catch(fail);
  await aborted(over.signal);
  await ran;
  if (failures.length > 0) {
    throw failures[0];
  }
}

function aborted(signal?: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => (signal?.aborted ? resolve(undefined) : signal?.addEventListener("abort", resolve, { once: true })));
}
