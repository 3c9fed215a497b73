// What players and bots have in common. Positions are of the feet.
import type { XYZ } from "./client.js";

export const radius = 0.35;
const drop = 0.2;

/** What a walker's or a bot's realtime key holds. */
export type Pose = { position: XYZ; heading: number };

/** Reads a pose. Any member could have written anything there. */
export function poseOf(value: unknown): Pose | undefined {
  const { position, heading } = (value ?? {}) as Partial<Pose>;
  const point = Array.isArray(position) ? position.map(Number) : [];
  return point.length === 3 && point.every(Number.isFinite) ? { position: point as XYZ, heading: Number(heading) || 0 } : undefined;
}

export function ahead({ position: [x, y, z], heading }: Pose, metres: number): XYZ {
  return [x + Math.cos(heading) * metres, y, z + Math.sin(heading) * metres];
}

/** Returns the parameters of the slide from one place to another, with gravity. */
export function slide(from: XYZ, to: XYZ): { from: XYZ; to: XYZ; radius: number } {
  return { from: [from[0], from[1] + radius, from[2]], to: [to[0], to[1] + radius - drop, to[2]], radius };
}

export function feet([x, y, z]: XYZ): XYZ {
  return [x, y - radius, z];
}

export function distance(a: XYZ, b: XYZ): number {
  return Math.hypot(a[0] - b[0], a[2] - b[2]);
}
