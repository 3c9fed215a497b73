import { fromCBOR } from "./decode.js";
import { fromJSON } from "./json.js";
import { Double, isPlainObject } from "./value.js";

export interface Frame {
  id?: number | null;
  method?: string;
  params?: Record<string, unknown>;
  result?: unknown;
  error?: { message: string; data?: { reason?: string } };
}

/** The fields that hold a game's own values. */
const exact = new Set(["value", "from", "to", "properties"]);

/** Turns each Double outside a game's own values into a number, in place: a position of 2.0 is only a number. */
export function loosen(part: unknown): unknown {
  if (Array.isArray(part)) {
    part.forEach((item, i) => (part[i] = loosen(item)));
  } else if (isPlainObject(part)) {
    for (const field in part) {
      if (typeof part[field] === "object" && !exact.has(field)) {
        part[field] = loosen(part[field]);
      }
    }
  }
  return part instanceof Double ? part.value : part;
}

/** Reads the JSON of a chunk, its collision or another record of the node's. */
export function readRecord(text: string): unknown {
  return text.includes('"properties"') || text.includes('"$') ? loosen(fromJSON(text)) : JSON.parse(text);
}

export function readFrame(data: unknown): Frame {
  const frame = (typeof data === "string" ? fromJSON(data) : fromCBOR(new Uint8Array(data as ArrayBuffer))) as Frame;
  if (frame.method !== "state.changed") {
    loosen(frame);
  }
  for (const payload of ["chunk", "collision"]) {
    if (typeof frame.params?.[payload] === "string") {
      frame.params[payload] = readRecord(frame.params[payload]);
    }
  }
  return frame;
}
