// A value as text to edit, in the node's own JSON, which has a spelling for every type.
import { Double, fromJSON, Link, Tagged, toJSON, Tuple, type Value } from "../client.js";
import { describe, escapeUnseen, plain } from "../text.js";

/** In characters: what stays on one line, and what is too long to be worth laying out. */
const [longestLine, longestLaidOut] = [56, 20_000];

/** Returns text that `parse` reads as the same value. */
export function editable(value: Value): string {
  const json = toJSON(value);
  return json.length > longestLaidOut ? escapeUnseen(json) : layOut(value, "");
}

function layOut(value: Value, indent: string): string {
  const json = toJSON(value);
  const inner = indent + "  ";
  const block = (open: string, lines: string[], close: string) => `${open}\n${lines.map((line) => inner + line).join(",\n")}\n${indent}${close}`;
  if (json.length > longestLine && Array.isArray(value)) {
    return block("[", (value as Value[]).map((item) => layOut(item, inner)), "]");
  }
  // A lone field that starts with $ is spelt with an escape, which is left to toJSON.
  if (json.length > longestLine && typeOf(value) === "a map" && !json.startsWith('{"$')) {
    return block("{", childrenOf(value).map(([name, item]) => `${escapeUnseen(toJSON(name))}: ${layOut(item, inner)}`), "}");
  }
  return escapeUnseen(json.replace(/"(?:[^"\\]|\\.)*"|[,:]/g, (token) => (token.length === 1 ? token + " " : token)));
}

/** Reads what a field holds. If that is no value, it puts the caret at the fault and throws. */
export function parse(field: HTMLTextAreaElement): Value {
  try {
    return fromJSON(field.value);
  } catch (error) {
    const at = Number(/at character (\d+)/.exec(describe(error))?.[1] ?? 0);
    if (at === 0) {
      throw error;
    }
    field.setSelectionRange(at - 1, at);
    const line = field.value.slice(0, at - 1).split("\n").length;
    throw new Error(`${describe(error)}, on line ${line}. Text and the names of fields need double quotes.`, { cause: error });
  }
}

/** Returns the name of a value's type, with its article. */
export function typeOf(value: Value): string {
  if (value === null) {
    return "null";
  } else if (typeof value === "bigint" || (Number.isSafeInteger(value) && !Object.is(value, -0))) {
    return "an integer";
  } else if (typeof value === "number" || value instanceof Double) {
    return "a double";
  } else if (typeof value !== "object") {
    return typeof value === "string" ? "text" : "a boolean";
  } else if (value instanceof Tuple || value instanceof Link) {
    return `a ${/\$\w+/.exec(toJSON(value))![0]}`;
  } else if (value instanceof Tagged) {
    return `the tag ${value.tag}`;
  }
  return value instanceof Uint8Array ? "bytes" : Array.isArray(value) ? "an array" : "a map";
}

/** Returns what a value holds, each by its index or its key. */
function childrenOf(value: Value): [Value, Value][] {
  if (value instanceof Tagged) {
    return [["content", value.value]];
  } else if (Array.isArray(value) || value instanceof Map) {
    return [...(value as Value[] | Map<Value, Value>).entries()];
  }
  return typeOf(value) === "a map" ? Object.entries(value as Record<string, Value>) : [];
}

/** Yields a sentence for each place that both values have, and at which their types differ. Null goes with any type. */
export function* typeChanges(before: Value, after: Value, path = ""): Generator<string> {
  const [was, is] = [typeOf(before), typeOf(after)];
  if (was === is) {
    const old = new Map(childrenOf(before).map(([name, item]) => [toJSON(name), item]));
    for (const [name, item] of childrenOf(after)) {
      yield* typeChanges(old.get(toJSON(name)) ?? null, item, `${path}[${toJSON(name)}]`);
    }
  } else if (before !== null && after !== null) {
    const remedy = was === "a double" && is === "an integer" ? ` To keep a double, write ${Number(after)}.0` : "";
    yield `${path ? plain(path, 80) : "The value"} was ${was}, and would be ${is}.${remedy}`;
  }
}
