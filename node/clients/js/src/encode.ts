// Writes deterministic CBOR, so that equal values have equal bytes.
import { parseCID } from "./cid.js";
import { invalid } from "./error.js";
import { Double, integer, isInteger, isPlainObject, kindOf, Link, linkTag, maxDepth, numbersOf, pairsOf, Tagged, Tuple, type Value } from "./value.js";

const utf8 = new TextEncoder();
const scratch = new DataView(new ArrayBuffer(8));

class Writer {
  #bytes = new Uint8Array(64);
  #length = 0;

  get bytes(): Uint8Array<ArrayBuffer> {
    return this.#bytes.slice(0, this.#length);
  }

  value(value: unknown, depth: number): void {
    if (depth > maxDepth) {
      throw invalid("it is nested too deeply, or contains itself");
    }
    if (typeof value === "string") {
      this.#text(value);
    } else if (typeof value === "number" && !isInteger(value)) {
      this.#double(value);
    } else if (typeof value === "number") {
      this.#head(value < 0 ? 1 : 0, value < 0 ? -1 - value : value);
    } else if (typeof value === "bigint") {
      this.#head(integer(value) < 0 ? 1 : 0, value < 0 ? -1n - value : value);
    } else if (value === null || typeof value === "boolean") {
      this.#head(7, value === null ? 22 : value ? 21 : 20);
    } else if (Array.isArray(value)) {
      this.#head(4, value.length);
      for (const item of value) {
        this.value(item, depth + 1);
      }
    } else if (value instanceof Uint8Array) {
      this.#head(2, value.length);
      this.#append(value);
    } else if (value instanceof Double) {
      this.#double(value.value);
    } else if (value instanceof Tuple) {
      this.#tuple(value as Tuple);
    } else if (value instanceof Link) {
      this.#head(6, linkTag);
      this.value(Uint8Array.of(0, ...parseCID(value.cid)), depth);
    } else if (value instanceof Tagged) {
      if (!/^\d+$/.test(String(value.tag)) || value.tag >= 2n ** 64n) {
        throw invalid("a tag is a whole number of up to 64 bits, with no sign");
      }
      this.#head(6, value.tag);
      this.value(value.value, depth + 1);
    } else {
      const pairs = sortedPairs(value, depth);
      this.#head(5, pairs.length);
      for (const pair of pairs) {
        this.#append(pair.encoded);
        this.value(pair.value, depth + 1);
      }
    }
  }

  #text(text: string): void {
    if (/^[ -~]{0,64}$/.test(text)) { // far quicker than the encoder, for the names of fields
      this.#head(3, text.length);
      this.#reserve(text.length);
      for (let i = 0; i < text.length; i++) {
        this.#bytes[this.#length++] = text.charCodeAt(i);
      }
      return;
    }
    if (/\p{Surrogate}/u.test(text)) {
      throw invalid("the text has half of a surrogate pair");
    }
    const bytes = utf8.encode(text);
    this.#head(3, bytes.length);
    this.#append(bytes);
  }

  #tuple(tuple: Tuple): void {
    const kind = kindOf(tuple);
    this.#head(6, kind.tag);
    this.value(numbersOf(kind, tuple.numbers).map((n) => (kind.whole ? n : new Double(Number(n)))), 0);
  }

  #double(n: number): void {
    const half = toHalf(n);
    if (half !== undefined) {
      scratch.setUint16(0, half);
      this.#scratch(0xf9, 2);
    } else if (Math.fround(n) === n) {
      scratch.setFloat32(0, n);
      this.#scratch(0xfa, 4);
    } else {
      scratch.setFloat64(0, n);
      this.#scratch(0xfb, 8);
    }
  }

  #head(major: number, n: number | bigint): void {
    if (n < 24) {
      this.#scratch((major << 5) | Number(n), 0);
    } else if (n < 2 ** 32) {
      const width = n < 2 ** 8 ? 0 : n < 2 ** 16 ? 1 : 2;
      scratch.setUint32(0, Number(n) << (32 - (8 << width)));
      this.#scratch((major << 5) | (24 + width), 1 << width);
    } else {
      scratch.setBigUint64(0, BigInt(n));
      this.#scratch((major << 5) | 27, 8);
    }
  }

  /** Writes one byte, and then the start of scratch. */
  #scratch(first: number, count: number): void {
    this.#reserve(1 + count);
    this.#bytes[this.#length++] = first;
    for (let i = 0; i < count; i++) {
      this.#bytes[this.#length++] = scratch.getUint8(i);
    }
  }

  #append(bytes: Uint8Array): void {
    this.#reserve(bytes.length);
    this.#bytes.set(bytes, this.#length);
    this.#length += bytes.length;
  }

  #reserve(count: number): void {
    if (this.#length + count > this.#bytes.length) {
      const grown = new Uint8Array(2 * (this.#length + count));
      grown.set(this.#bytes);
      this.#bytes = grown;
    }
  }
}

/** Returns the 16 bits that hold n exactly, if any do. */
function toHalf(n: number): number | undefined {
  const sign = n < 0 || Object.is(n, -0) ? 0x8000 : 0;
  const size = Math.abs(n);
  if (!Number.isFinite(n)) {
    return Number.isNaN(n) ? 0x7e00 : sign | 0x7c00;
  }
  const exponent = Math.max(-14, Math.floor(Math.log2(size)));
  const steps = size * 2 ** (10 - exponent);
  return size <= 65504 && Number.isInteger(steps) ? sign | (((exponent + 14) << 10) + steps) : undefined;
}

function encode(value: unknown, depth: number): Uint8Array<ArrayBuffer> {
  const writer = new Writer();
  writer.value(value, depth);
  return writer.bytes;
}

function compare(a: Uint8Array, b: Uint8Array): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    if (a[i] !== b[i]) {
      return a[i]! - b[i]!;
    }
  }
  return a.length - b.length;
}

/** Returns a map's pairs in the order of their encoded keys, and refuses a key that comes twice. */
export function sortedPairs(map: unknown, depth: number): { key: unknown; value: unknown; encoded: Uint8Array }[] {
  const pairs = pairsOf(map).map(([key, value]) => ({ key, value, encoded: encode(key, depth + 1) }));
  pairs.sort((a, b) => compare(a.encoded, b.encoded));
  if (pairs.some((pair, i) => i > 0 && compare(pair.encoded, pairs[i - 1]!.encoded) === 0)) {
    throw invalid("a map has the same key twice");
  }
  return pairs;
}

/** Returns a value's bytes, as nodes store it. */
export function toCBOR(value: Value): Uint8Array {
  return encode(value, 0);
}

/** Reports whether two values are the same to a node, for which 1 and 1.0 differ and NaN equals itself. */
export function equal(a: Value, b: Value): boolean {
  if (typeof a === typeof b && typeof a !== "object") {
    return Object.is(a, b);
  }
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, i) => equal(item as Value, b[i] as Value));
  }
  if (isPlainObject(a) && isPlainObject(b)) {
    const fields = pairsOf(a) as [string, Value][];
    const same = ([key, field]: [string, Value]) => Object.hasOwn(b, key) && b[key] !== undefined && equal(field, b[key]);
    return fields.length === pairsOf(b).length && fields.every(same);
  }
  return a === b || compare(toCBOR(a), toCBOR(b)) === 0;
}
