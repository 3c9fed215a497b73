// What a request writes, as far as a client can tell from its parameters.
import { isInteger, type Proposal } from "./overlay.js";
import type { Method, Params } from "./protocol.js";
import type { Bounds, Integer } from "./shapes.js";
import type { Table } from "./table.js";
import type { Value } from "./value.js";

export const writeMethods = new Set<Method>(["set", "erase", "erase_prefix", "add", "batch", "promote", "demote", "cells.set"]);

type AnyWrite = Bounds & { key: string; value?: Value; erase?: boolean; add?: Integer };

function writesOf(method: Method, params: object): readonly AnyWrite[] {
  switch (method) {
    case "batch":
      return (params as Params<"batch">).writes;
    case "set":
      return [params as AnyWrite];
    case "erase":
      return [{ ...(params as AnyWrite), erase: true }];
    case "add":
      return [{ ...(params as AnyWrite), add: (params as Params<"add">).amount }];
    default:
      return [];
  }
}

/** Returns the prefix that a request erases, or "" if it erases none. */
export function erasedPrefix(method: Method, params: object): string {
  const { prefix } = params as { prefix?: unknown };
  return method === "erase_prefix" && typeof prefix === "string" ? prefix : "";
}

/** Reports whether the room's authority decides a request. It then takes effect when it is answered, and not in its turn. */
export function isDecision(method: Method, params: object): boolean {
  const expects = method === "batch" && Boolean((params as Params<"batch">).expect?.length);
  return expects || writesOf(method, params).some(({ min, max }) => (min ?? max ?? null) !== null);
}

/** Returns what to show of a request's writes until it is answered. They have no versions, which only the node can give. */
export function proposals(method: Method, params: object, writer: string, shown: Table): Proposal[] {
  const prefix = erasedPrefix(method, params);
  const writes = prefix ? shown.keys(prefix).map((key): AnyWrite => ({ key, erase: true })) : writesOf(method, params);
  return writes.flatMap(({ key, value, erase, add }) => {
    const entry = { key, value: null, channel: shown.entries.get(key)?.channel ?? "", writer } as const;
    if (erase) {
      return { ...entry, erased: true };
    } else if (isInteger(add)) {
      return { ...entry, add };
    }
    return value === undefined ? [] : { ...entry, value };
  });
}
