// The node's JSON spelling of values. JSON.parse cannot read it, since it rounds long integers and reads 1.0 as 1.
import { sortedPairs, toCBOR } from "./encode.js";
import { invalid } from "./error.js";
import {
  double, Double, integer, isInteger, kindOf, Link, linkTag, makeMap, makeTuple, maxDepth, numbersOf, Tagged, Tuple, tupleKinds, type Value,
} from "./value.js";

/** Returns a value's JSON, exactly as the node spells it. */
export function toJSON(value: Value): string {
  toCBOR(value); // refuses what is not a value
  return write(value);
}

function write(value: unknown): string {
  if (typeof value === "number" && !isInteger(value)) {
    return writeDouble(value);
  } else if (typeof value === "bigint") {
    return value > 2n ** 53n || value < -(2n ** 53n) ? `{"$i64":"${value}"}` : String(value);
  } else if (typeof value === "string") {
    return writeText(value);
  } else if (value === null || typeof value !== "object") {
    return JSON.stringify(value);
  } else if (Array.isArray(value)) {
    return `[${value.map(write).join(",")}]`;
  } else if (value instanceof Uint8Array) {
    return `{"$bytes":"${btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(""))}"}`;
  } else if (value instanceof Double) {
    return writeDouble(value.value);
  } else if (value instanceof Link) {
    return `{"$cid":"${value.cid}"}`;
  } else if (value instanceof Tagged) {
    return `{"$tag":[${value.tag > 2n ** 53n ? `"${value.tag}"` : value.tag},${write(value.value)}]}`;
  } else if (value instanceof Tuple) {
    const kind = kindOf(value as Tuple);
    return `{"${kind.name}":[${numbersOf(kind, value.numbers).map((n) => (kind.whole ? write(n) : writeDouble(Number(n)))).join(",")}]}`;
  }
  const pairs = sortedPairs(value, 0);
  if (pairs.some(({ key }) => typeof key !== "string")) {
    return `{"$map":${write(pairs.map(({ key, value }) => [key, value]))}}`;
  }
  const escape = (key: string) => (pairs.length === 1 && key.startsWith("$") ? "$" + key : key);
  return `{${pairs.map(({ key, value }) => `${write(escape(key as string))}:${write(value)}`).join(",")}}`;
}

const escapes: Record<string, string> = { '"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function writeText(text: string): string {
  return `"${text.replace(/["\\\p{Cc}]/gu, (c) => escapes[c] ?? "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"))}"`;
}

function writeDouble(n: number): string {
  if (!Number.isFinite(n)) {
    return `{"$f64":"${n}"}`;
  }
  const text = Object.is(n, -0) ? "-0" : String(n).replace(/e-(\d)$/, "e-0$1");
  return /[.e]/.test(text) ? text : text + ".0";
}

/** Reads a value from the node's JSON spelling. */
export function fromJSON(text: string): Value {
  const parser = new Parser(text.replace(/^\ufeff/, ""));
  const value = parser.value(0);
  parser.end();
  toCBOR(value); // refuses half of a surrogate pair
  return value;
}

const space = /[ \t\r\n]*/y;
const literal = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

class Parser {
  #at = 0;

  constructor(readonly text: string) {}

  value(depth: number): Value {
    if (depth > maxDepth) {
      throw invalid("it is nested too deeply");
    }
    if (this.#accept("[")) {
      return this.#list("]", () => this.value(depth + 1));
    }
    if (this.#accept("{")) {
      const pairs = this.#list("}", (): [string, Value] => {
        const key = this.#string();
        this.#expect(":");
        return [key, this.value(depth + 1)];
      });
      return pairs.length === 1 && pairs[0]![0].startsWith("$") ? special(...pairs[0]!) : distinct(pairs);
    }
    if (this.text[this.#at] === '"') {
      return this.#string();
    }
    const word = this.#match(literal) ?? this.#fail("a value");
    return /^[tfn]/.test(word) ? (JSON.parse(word) as Value) : number(word);
  }

  end(): void {
    this.#match(space);
    if (this.#at < this.text.length) {
      this.#fail("the end");
    }
  }

  #list<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    if (!this.#accept(close)) {
      do {
        items.push(item());
      } while (this.#accept(","));
      this.#expect(close);
    }
    return items;
  }

  #string(): string {
    this.#expect('"');
    const start = this.#at - 1;
    while (this.#at < this.text.length && this.text[this.#at] !== '"') {
      this.#at += this.text[this.#at] === "\\" ? 2 : 1;
    }
    try {
      return JSON.parse(this.text.slice(start, ++this.#at)) as string;
    } catch {
      this.#at = start;
      return this.#fail("well-formed text");
    }
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.text)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  #accept(mark: string): boolean {
    this.#match(space);
    const found = this.text[this.#at] === mark;
    this.#at += Number(found);
    return found;
  }

  #expect(mark: string): void {
    if (!this.#accept(mark)) {
      this.#fail(mark);
    }
  }

  #fail(wanted: string): never {
    throw invalid(`expected ${wanted} at character ${this.#at + 1} of the JSON`);
  }
}

function number(word: string): Value {
  if (/^-?\d{1,40}$/.test(word) && word !== "-0") {
    return integer(BigInt(word));
  }
  const n = Number(word);
  if (/^-?\d{41,}$/.test(word) || !Number.isFinite(n) || (n === 0 && /^[^eE]*[1-9]/.test(word))) {
    throw invalid(`${word.slice(0, 40)} is out of range`);
  }
  return double(n);
}

function distinct(pairs: [Value, Value][]): Value {
  if (new Set(pairs.map(([key]) => write(key))).size < pairs.length) {
    throw invalid("a map has the same key twice");
  }
  return makeMap(pairs);
}

function isPair(value: unknown): value is [Value, Value] {
  return Array.isArray(value) && value.length === 2;
}

/** Reads an object whose only key starts with $. */
function special(name: string, content: Value): Value {
  const kind = tupleKinds.find((kind) => kind.name === name);
  const text = typeof content === "string" ? content : undefined;
  if (kind) {
    return makeTuple(kind, content);
  } else if (name.startsWith("$$")) {
    return { [name.slice(1)]: content };
  } else if (name === "$i64" && /^-?\d{1,40}$/.test(text ?? write(content))) {
    return integer(BigInt(text ?? write(content)));
  } else if (name === "$f64" && /^(NaN|-?Infinity)$/.test(text ?? "")) {
    return Number(text);
  } else if (name === "$f64" && (typeof content === "number" || typeof content === "bigint" || content instanceof Double)) {
    return double(Number(content));
  } else if (name === "$bytes" && text !== undefined) {
    try {
      return Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    } catch {
      throw invalid("$bytes takes standard base64");
    }
  } else if (name === "$cid" && text !== undefined) {
    return new Link(text);
  } else if (name === "$map" && Array.isArray(content) && content.every(isPair)) {
    return distinct(content);
  } else if (name === "$tag" && isPair(content)) {
    return unknownTag(...content);
  }
  throw invalid(`${JSON.stringify(name.slice(0, 40))} names no type that takes this content; if the key is your own, double its $`);
}

function unknownTag(spelt: Value, content: Value): Tagged {
  const digits = typeof spelt === "string" ? spelt : write(spelt);
  const tag = Number(digits);
  if (!/^\d{1,20}$/.test(digits) || tag === linkTag || tupleKinds.some((kind) => kind.tag === tag)) {
    throw invalid("$tag takes a tag's number and its content; links and tagged types go by their names");
  }
  return new Tagged(Number.isSafeInteger(tag) ? tag : BigInt(digits), content);
}
