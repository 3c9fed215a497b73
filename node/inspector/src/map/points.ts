// Reading positions out of values, by the rules in docs/guides/entities.md.
import { Double, Transform, Transform2D, Vec2, Vec2i, Vec3, Vec3i, type Value, type XYZ } from "../client.js";

/** No chunk lies beyond this many metres. */
const furthest = 2 ** 30;

export function field(value: Value | undefined, name: string): Value | undefined {
  return typeof value === "object" && value !== null && Object.hasOwn(value, name) ? (value as Record<string, Value>)[name] : undefined;
}

function numbersOf(value: Value | undefined): readonly unknown[] {
  if (value instanceof Transform || value instanceof Transform2D) {
    return value.numbers.slice(value instanceof Transform ? -3 : -2);
  }
  if (value instanceof Vec3 || value instanceof Vec3i || value instanceof Vec2 || value instanceof Vec2i) {
    return value.numbers;
  }
  return Array.isArray(value) && value.length <= 3 ? value : [];
}

export function pointOf(value: Value | undefined): XYZ | undefined {
  const numbers = numbersOf(value).map((n) => (typeof n === "number" || typeof n === "bigint" || n instanceof Double ? Number(n) : NaN));
  if (numbers.length < 2 || !numbers.every((n) => Math.abs(n) <= furthest)) {
    return undefined;
  }
  return numbers.length === 2 ? [numbers[0]!, 0, numbers[1]!] : (numbers as XYZ);
}

const positionFields = ["position", "pos", "transform"];

/** Returns the point that a value is, or has in one of the usual fields. */
export function positionOf(value: Value | undefined, read = pointOf): XYZ | undefined {
  return positionFields.reduce((found, name) => found ?? read(field(value, name)), read(value));
}

/**
 * The node never reads a player's position, so games spell it as they like. Beside an entity's forms, this takes
 * {x, y, z}, and {x, z} or {x, y} on the ground.
 */
export function playerPositionOf(value: Value | undefined): XYZ | undefined {
  return positionOf(value, (point) => {
    const [x, y, z] = ["x", "y", "z"].map((axis) => field(point, axis));
    return pointOf(x === undefined ? point : [x, y, z].filter((n) => n !== undefined));
  });
}
