// Reads the CBOR that nodes write, whose lengths are all definite.
import { formatCID } from "./cid.js";
import { invalid } from "./error.js";
import { double, integer, Link, linkTag, makeMap, makeTuple, maxDepth, Tagged, tupleKinds, type Value } from "./value.js";

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

class Reader {
  readonly #view: DataView;
  at = 0;

  constructor(readonly bytes: Uint8Array) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  value(depth: number): Value {
    if (depth > maxDepth) {
      throw invalid("it is nested too deeply");
    }
    const first = this.bytes[this.#take(1)]!;
    const major = first >> 5;
    if (major === 7) {
      return this.#simple(first & 31);
    }
    const n = this.#argument(first & 31);
    switch (major) {
      case 0:
        return typeof n === "number" ? n : integer(n);
      case 1:
        return typeof n === "number" ? -1 - n : integer(-1n - n);
      case 2:
        return new Uint8Array(this.bytes.subarray(this.#take(Number(n)), this.at));
      case 3:
        return this.#text(this.#take(Number(n)));
      case 4: {
        const items = [];
        while (items.length < n) {
          items.push(this.value(depth + 1));
        }
        return items;
      }
      case 5: {
        const pairs: [Value, Value][] = [];
        while (pairs.length < n) {
          pairs.push([this.value(depth + 1), this.value(depth + 1)]);
        }
        return makeMap(pairs);
      }
      default:
        return tagged(n <= Number.MAX_SAFE_INTEGER ? Number(n) : n, this.value(depth + 1));
    }
  }

  /** Steps over count bytes, and returns where they start. */
  #take(count: number): number {
    if (count > this.bytes.length - this.at) {
      throw invalid("the CBOR is cut short");
    }
    this.at += count;
    return this.at - count;
  }

  #text(start: number): string {
    let text = "";
    let i = start;
    // Short ASCII is far quicker by hand. Longer text would be built as a rope.
    for (; this.at - start <= 12 && i < this.at && this.bytes[i]! < 0x80; i++) {
      text += String.fromCharCode(this.bytes[i]!);
    }
    try {
      return i === this.at ? text : utf8.decode(this.bytes.subarray(start, this.at));
    } catch {
      throw invalid("the text is not UTF-8");
    }
  }

  #argument(info: number): number | bigint {
    switch (info) {
      case 24:
        return this.#view.getUint8(this.#take(1));
      case 25:
        return this.#view.getUint16(this.#take(2));
      case 26:
        return this.#view.getUint32(this.#take(4));
      case 27:
        return this.#view.getBigUint64(this.#take(8));
    }
    if (info > 27) {
      throw invalid("the CBOR has an indefinite or reserved length");
    }
    return info;
  }

  #simple(info: number): Value {
    switch (info) {
      case 20:
      case 21:
        return info === 21;
      case 22:
        return null;
      case 25:
        return double(fromHalf(this.#view.getUint16(this.#take(2))));
      case 26:
        return double(this.#view.getFloat32(this.#take(4)));
      case 27:
        return double(this.#view.getFloat64(this.#take(8)));
    }
    throw invalid("the CBOR has a simple value other than null, true or false");
  }
}

function fromHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const finite = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  const size = exponent < 31 ? finite : fraction === 0 ? Infinity : NaN;
  return bits & 0x8000 ? -size : size;
}

function tagged(tag: number | bigint, content: Value): Value {
  if (tag === linkTag) {
    if (!(content instanceof Uint8Array) || content[0] !== 0) {
      throw invalid("a link holds a zero byte and a CID");
    }
    return new Link(formatCID(content.subarray(1)));
  }
  const kind = tupleKinds.find((kind) => kind.tag === tag);
  return kind ? makeTuple(kind, content) : new Tagged(tag, content);
}

/** Reads a value from the bytes that nodes store. */
export function fromCBOR(bytes: Uint8Array): Value {
  const reader = new Reader(bytes);
  const value = reader.value(0);
  if (reader.at < bytes.length) {
    throw invalid("more bytes follow the CBOR");
  }
  return value;
}
