import type { Entry } from "./shapes.js";

/** Past this many new or erased keys, sorting afresh is quicker than placing each. */
const mostToPlace = 1000;

/** Entries by key, with an ordered index that is brought up to date only when it is read. */
export class Table {
  readonly #entries = new Map<string, Entry>();
  #sorted: string[] | undefined;
  readonly #unplaced = new Set<string>();

  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries;
  }

  put(key: string, entry: Entry | undefined): void {
    const size = this.#entries.size;
    if (entry) {
      this.#entries.set(key, entry);
    } else {
      this.#entries.delete(key);
    }
    if (this.#sorted && size !== this.#entries.size && this.#unplaced.add(key).size > mostToPlace) {
      this.#sorted = undefined;
      this.#unplaced.clear();
    }
  }

  keys(prefix: string): string[] {
    const sorted = (this.#sorted ??= [...this.#entries.keys()].sort());
    for (const key of this.#unplaced) {
      const at = search(sorted, (other) => other >= key);
      sorted.splice(at, sorted[at] === key ? 1 : 0, ...(this.#entries.has(key) ? [key] : []));
    }
    this.#unplaced.clear();
    return sorted.slice(search(sorted, (key) => key >= prefix), search(sorted, (key) => key > prefix && !key.startsWith(prefix)));
  }
}

/** Returns the index of the first key that is past, given that all later ones are too. */
function search(sorted: string[], past: (key: string) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    [low, high] = past(sorted[middle]!) ? [low, middle] : [middle + 1, high];
  }
  return low;
}
