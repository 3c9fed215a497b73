// The values that a key can hold. A number is an integer if it is a safe integer other than -0, and otherwise a double.
import { formatCID, parseCID } from "./cid.js";
import { invalid } from "./error.js";

export type Value =
  | null | boolean | number | bigint | string | Uint8Array | Double | Link | Tuple | Tagged
  | readonly Value[] | ReadonlyMap<Value, Value> | { readonly [key: string]: Value | undefined };

/** A double that a plain number would turn into an integer, such as 7.0. Arithmetic works on it. */
export class Double {
  constructor(readonly value: number) {}

  valueOf(): number {
    return this.value;
  }

  toString(): string {
    return String(this.value);
  }
}

/** A link to a blob, which keeps that blob in the room. */
export class Link {
  readonly cid: string;

  constructor(cid: string) {
    this.cid = formatCID(parseCID(cid));
  }

  toString(): string {
    return this.cid;
  }
}

/** A CBOR tag that has no meaning to worldnode, over its content. */
export class Tagged {
  constructor(readonly tag: number | bigint, readonly value: Value) {}
}

/** A tagged type: a fixed count of numbers, in the order of Godot's constructors. */
export abstract class Tuple<N extends number | bigint = number | bigint> {
  readonly numbers: readonly N[];

  constructor(...numbers: N[]) {
    this.numbers = numbers;
  }
}

abstract class XY<N extends number | bigint> extends Tuple<N> {
  get x(): N { return this.numbers[0]!; }
  get y(): N { return this.numbers[1]!; }
}
abstract class XYZ<N extends number | bigint> extends XY<N> {
  get z(): N { return this.numbers[2]!; }
}
abstract class XYZW<N extends number | bigint> extends XYZ<N> {
  get w(): N { return this.numbers[3]!; }
}

export class Vec2 extends XY<number> {}
export class Vec3 extends XYZ<number> {}
export class Vec4 extends XYZW<number> {}
export class Vec2i extends XY<number | bigint> {}
export class Vec3i extends XYZ<number | bigint> {}
export class Vec4i extends XYZW<number | bigint> {}
export class Quat extends XYZW<number> {}
/** Red, green, blue and alpha. */
export class Color extends Tuple<number> {}
/** The x, y and z axes. */
export class Basis extends Tuple<number> {}
/** The x axis, the y axis and the origin. */
export class Transform2D extends Tuple<number> {}
/** The x, y and z axes, and the origin. */
export class Transform extends Tuple<number> {}
/** A position and a size. */
export class Rect2 extends Tuple<number> {}
/** A position and a size. */
export class AABB extends Tuple<number> {}
/** A normal, and the distance from the origin. */
export class Plane extends Tuple<number> {}

export interface TupleKind {
  name: string;
  tag: number;
  count: number;
  whole: boolean;
  type: new (...numbers: number[]) => Tuple;
}

export const tupleKinds: TupleKind[] = ([
  ["$v2", 2, Vec2], ["$v3", 3, Vec3], ["$v4", 4, Vec4], ["$v2i", 2, Vec2i], ["$v3i", 3, Vec3i], ["$v4i", 4, Vec4i],
  ["$quat", 4, Quat], ["$color", 4, Color], ["$basis", 9, Basis], ["$transform2d", 6, Transform2D],
  ["$transform", 12, Transform], ["$rect2", 4, Rect2], ["$aabb", 6, AABB], ["$plane", 4, Plane],
] as const).map(([name, count, type], i) => ({ name, count, type, tag: 0xb700 + i, whole: name.endsWith("i") }));

export const linkTag = 42;

/** Deeper than the node's limit with a frame around it, so that only a cycle or a hostile input reaches it. */
export const maxDepth = 128;

export function isInteger(n: number): boolean {
  return Number.isSafeInteger(n) && !Object.is(n, -0);
}

/** Returns a double as a value. */
export function double(n: number): number | Double {
  return isInteger(n) ? new Double(n) : n;
}

/** Returns an integer as a value. */
export function integer(n: bigint): number | bigint {
  if (BigInt.asIntN(64, n) !== n) {
    throw invalid(`${String(n).slice(0, 40)} does not fit in 64 signed bits`);
  }
  return Number.isSafeInteger(Number(n)) ? Number(n) : n;
}

export function kindOf(tuple: Tuple): TupleKind {
  const kind = tupleKinds.find(({ type }) => tuple instanceof type);
  if (!kind) {
    throw invalid("a Tuple must be one of the tagged types");
  }
  return kind;
}

/** Checks the content of a tagged type, and returns its numbers. */
export function numbersOf(kind: TupleKind, content: unknown): (number | bigint)[] {
  const fits = (n: unknown) =>
    typeof n === "bigint" || (kind.whole ? Number.isSafeInteger(n) : typeof n === "number" || n instanceof Double);
  if (!Array.isArray(content) || content.length !== kind.count || !content.every(fits)) {
    throw invalid(`${kind.name} takes ${kind.count} ${kind.whole ? "integers" : "numbers"}`);
  }
  return content.map((n: number | bigint) => (kind.whole ? integer(BigInt(n)) : Number(n)));
}

export function makeTuple(kind: TupleKind, content: Value): Tuple {
  return new kind.type(...(numbersOf(kind, content) as number[]));
}

/** Returns an object if every key is text, and otherwise a Map. */
export function makeMap(pairs: [Value, Value][]): Value {
  if (!pairs.every(([key]) => typeof key === "string")) {
    // A Map would turn the key -0 into 0.
    return new Map(pairs.map(([key, value]) => [Object.is(key, -0) ? new Double(-0) : key, value]));
  }
  const object: Record<string, Value> = {};
  for (const [key, value] of pairs as [string, Value][]) {
    if (key === "__proto__") {
      Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
    } else {
      object[key] = value;
    }
  }
  return object;
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  const prototype: unknown = typeof value === "object" && value !== null ? Object.getPrototypeOf(value) : undefined;
  return prototype === null || (prototype !== undefined && Object.getPrototypeOf(prototype) === null);
}

/** Returns the keys and values of a Map or a plain object, less the fields that are undefined. */
export function pairsOf(value: unknown): [unknown, unknown][] {
  if (value instanceof Map) {
    return [...(value as Map<unknown, unknown>)];
  }
  if (!isPlainObject(value)) {
    const what = typeof value === "object" ? `an instance of ${value?.constructor.name}` : typeof value;
    throw invalid(`${what} cannot be stored; use numbers, text, arrays, plain objects or worldnode's own classes`);
  }
  return Object.entries(value).filter(([, field]) => field !== undefined);
}
