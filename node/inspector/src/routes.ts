// Reading a room's route table, by the rules in docs/guides/routes.md.
import type { Route, Routes } from "./client.js";

/** An exact key wins, and then the longest prefix. */
export function rowFor(routes: Routes, key: string): Route | undefined {
  let best: Route | undefined;
  for (const row of routes.rows) {
    if (row.key === key) {
      return row;
    }
    if (row.prefix && key.startsWith(row.prefix) && row.prefix.length > (best?.prefix?.length ?? 0)) {
      best = row;
    }
  }
  return best;
}

export function isMapScoped(routes: Routes, key: string): boolean {
  return routes.rows.some((row) => row.map_scope !== "" && key.startsWith(row.map_scope));
}

/** Returns the id of the member whose key it is, if it is anyone's. */
export function ownerOf(routes: Routes, key: string): string | undefined {
  const lengths = routes.rows.flatMap((row) => row.author).filter((prefix) => key.startsWith(prefix)).map((prefix) => prefix.length);
  return lengths.length > 0 ? key.slice(Math.max(...lengths)).split(":")[0] : undefined;
}

const memberId = /^12D3KooW[1-9A-HJ-NP-Za-km-z]{44}$/;

/** Returns the id that follows the prefix of a personal row. Any other segment there leaves the key shared. */
export function personOf(routes: Routes, key: string): string | undefined {
  const row = rowFor(routes, key);
  const segment = row?.personal && row.prefix ? key.slice(row.prefix.length).split(":")[0]! : "";
  return memberId.test(segment) ? segment : undefined;
}

/** Returns an unrouted key's segments up to the first that no row has, which is how the node groups them too. */
export function unroutedPrefix(routes: Routes, key: string): string {
  for (let end = key.indexOf(":"); end >= 0; end = key.indexOf(":", end + 1)) {
    const prefix = key.slice(0, end + 1);
    if (!routes.rows.some((row) => (row.prefix ?? row.key)?.startsWith(prefix))) {
      return prefix;
    }
  }
  return key;
}

/** Returns the key that says where an entity is. */
export function positionKey(routes: Routes, entity: string): string | undefined {
  const row = rowFor(routes, entity);
  return row?.prefix && row.entity_positions ? row.entity_positions + entity.slice(row.prefix.length) : undefined;
}

/** The roles, lowest first. */
export const roles = ["read-only", "peer", "mod", "admin", "owner"] as const;

/** A banned member ranks below them all. */
export function rank(role: string | undefined): number {
  return roles.findIndex((known) => known === role);
}

/** Returns the roles that a member may grant, as the choices of a menu. */
export function rolesBelow(role: string | undefined): Record<string, string> {
  return Object.fromEntries(roles.filter((name) => rank(name) < rank(role)).map((name) => [name, name]));
}
