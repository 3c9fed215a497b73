// Values as text. Only as much of one is spelt as is shown, so a large value costs what a small one does.
import { Double, Link, Tagged, toJSON, Tuple, type Value } from "./client.js";
import { button, copy, make } from "./dom.js";
import { count, plain } from "./text.js";

/** `break` is a place for a new line, and `open` and `close` are the brackets that indent one. */
type Token = [kind: "" | "field" | "text" | "literal" | "open" | "break" | "close", text: string];

/** How much of a value the detail shows, in characters and in tokens. */
const [mostCharacters, mostTokens] = [4000, 1000];

function quoted(text: string, most: number): string {
  return text.length > most ? `${plain(JSON.stringify(text.slice(0, most)), Infinity).slice(0, -1)}…" (${count(text.length)} long)` : plain(JSON.stringify(text), Infinity);
}

/** Spells a value much as its JSON does, and cuts each text at `most`. */
function* tokens(value: Value, most: number): Generator<Token> {
  if (typeof value === "string") {
    yield ["text", quoted(value, most)];
  } else if (value instanceof Uint8Array) {
    yield ["", "$bytes "];
    yield ["literal", [...value.subarray(0, 32)].map((byte) => byte.toString(16).padStart(2, "0")).join("") + `${value.length > 32 ? "…" : ""} (${count(value.length)} long)`];
  } else if (value instanceof Tuple || value instanceof Link) {
    const [, name, content] = /^\{"(\$\w+)":(.*)\}$/.exec(toJSON(value))!;
    yield ["", `${name} `];
    yield ["literal", content!.replaceAll(",", ", ")];
  } else if (value instanceof Tagged) {
    yield ["", `$tag ${value.tag} `];
    yield* tokens(value.value, most);
  } else if (typeof value !== "object" || value === null || value instanceof Double) {
    yield ["literal", typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : toJSON(value)];
  } else {
    yield* container(value, most);
  }
}

function* container(value: object, most: number): Generator<Token> {
  const list = Array.isArray(value);
  // A short list of numbers, such as a point, stays on one line.
  const inline = list && value.length <= 16 && value.every((item) => typeof item === "number" || item instanceof Double);
  const pairs = (list || value instanceof Map ? value.entries() : Object.entries(value)) as Iterable<[Value, Value]>;
  let first = true;
  yield ["open", list ? "[" : "{"];
  for (const [key, item] of pairs) {
    yield [inline ? "" : "break", first ? "" : ", "];
    first = false;
    if (!list) {
      yield* typeof key === "string" ? [["field", /^[a-z_]\w{0,40}$/i.test(key) ? key : quoted(key, most)] as Token] : tokens(key, most);
      yield ["", ": "];
    }
    yield* tokens(item, most);
  }
  yield ["close", ""];
  yield [inline || first ? "" : "break", ""];
  yield ["", list ? "]" : "}"];
}

/** Returns one line of about `most` characters. Nothing is rounded, so two lines differ or end in an ellipsis. */
export function preview(value: Value, most: number): string {
  let line = "";
  for (const [, text] of tokens(value, most)) {
    line += text;
    if (line.length > most) {
      return plain(line, most);
    }
  }
  return line;
}

/** Returns a value as one line, which opens to show more of it and to copy all of it. */
export function openable(value: Value): HTMLElement {
  const details = make("details", "", make("summary", "", make("bdi", "code", preview(value, 80))));
  const fill = () => {
    const copier = button("Copy value", () => void copy(toJSON(value), copier));
    details.append(make("pre", "pretty", ...pretty(value)), copier);
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

/** Returns the start of a value, indented and coloured. */
export function pretty(value: Value): HTMLElement[] {
  const spans: HTMLElement[] = [];
  let [depth, length] = [0, 0];
  for (const [kind, text] of tokens(value, mostCharacters / 2)) {
    if (length > mostCharacters || spans.length > mostTokens) {
      return [...spans, make("span", "note", "\n… Copy value has all of it.")];
    }
    depth += kind === "open" ? 1 : kind === "close" ? -1 : 0;
    const shown = kind === "break" ? `${text.trim()}\n${"  ".repeat(Math.min(depth, 12))}` : text;
    if (shown) {
      spans.push(make("span", kind, shown));
      length += shown.length;
    }
  }
  return spans;
}
