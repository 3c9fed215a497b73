import { equal } from "./encode.js";
import type { Notifications } from "./protocol.js";
import type { Change, Entry } from "./shapes.js";
import { Table } from "./table.js";

/** One key's writes that the node has neither answered nor told of, oldest first, over what it last said of the key. */
interface Overlay {
  writes: Entry[];
  confirmed: Entry | undefined;
}

/**
 * The node's keys under some prefixes, with the client's unanswered writes laid over them. It does no I/O.
 * Each method applies all that it is given, or holds it all back, and returns what a reader now finds different.
 */
export class Mirror {
  /** None starts with another, so each key has one watch. */
  readonly prefixes: string[];
  readonly table = new Table();
  readonly #overlays = new Map<string, Overlay>();

  /** Snapshots by prefix. They are applied together, once no prefix is awaited. */
  readonly #snapshots = new Map<string, Map<string, Entry>>();
  readonly #awaited = new Set<string>();
  #commit: Change[] = [];

  constructor(prefixes: readonly string[]) {
    this.prefixes = [...new Set(prefixes)].filter((prefix) => !prefixes.some((other) => other !== prefix && prefix.startsWith(other)));
  }

  covers(key: string): boolean {
    return this.prefixes.some((prefix) => key.startsWith(prefix));
  }

  /** Drops whatever is half received, because a snapshot of every prefix is coming. */
  expectSnapshots(): void {
    this.#commit = [];
    this.#snapshots.clear();
    this.prefixes.forEach((prefix) => this.#awaited.add(prefix));
  }

  changed(prefix: string, { first, more, changes }: Notifications["state.changed"]): Entry[] {
    if (first) {
      this.#commit = this.#commit.filter(({ key }) => !key.startsWith(prefix));
      this.#snapshots.set(prefix, new Map());
      this.#awaited.add(prefix);
    }
    const snapshot = this.#snapshots.get(prefix);
    for (const change of changes) {
      if (!snapshot) {
        this.#commit.push(change);
      } else if (change.erased) {
        snapshot.delete(change.key);
      } else {
        snapshot.set(change.key, change as Entry);
      }
    }
    if (more || snapshot) {
      return [];
    }
    const differences: Entry[] = [];
    for (const change of this.#commit.splice(0)) {
      const entry = { value: null, ...change };
      this.#confirm(entry, differences);
      this.#echoed(entry, differences);
    }
    return differences;
  }

  /** Returns undefined while another prefix's snapshot is still to come. */
  loaded(prefix: string): Entry[] | undefined {
    this.#awaited.delete(prefix);
    if (this.#awaited.size > 0) {
      return undefined;
    }
    const differences: Entry[] = [];
    for (const [prefix, snapshot] of this.#snapshots) {
      this.#replace(prefix, snapshot, differences);
    }
    this.#snapshots.clear();
    return differences;
  }

  /** Empties the mirror of a view that is in no room. */
  clear(): Entry[] {
    const differences: Entry[] = [];
    this.expectSnapshots();
    this.#replace("", new Map(), differences);
    return differences;
  }

  /** Lays writes over the mirror until they are settled. */
  propose(writes: Entry[]): Entry[] {
    const differences: Entry[] = [];
    for (const write of writes) {
      const overlay = this.#overlays.get(write.key) ?? { writes: [], confirmed: this.table.entries.get(write.key) };
      overlay.writes.push(write);
      this.#overlays.set(write.key, overlay);
      this.#show(write, differences);
    }
    return differences;
  }

  /** Takes away writes that have been answered. The node has already sent the change of one that it accepted. */
  settle(writes: Entry[]): Entry[] {
    const differences: Entry[] = [];
    for (const write of writes) {
      const at = this.#overlays.get(write.key)?.writes.indexOf(write) ?? -1;
      if (at >= 0) {
        this.#lift(write, at, 1, differences);
      }
    }
    return differences;
  }

  /**
   * Takes away the write that a change tells of, and those before it. Its answer can lag
   * behind later changes, and until then it would hide another member's newer write.
   */
  #echoed(change: Entry, differences: Entry[]): void {
    const same = ({ writer, erased, value }: Entry) => writer === change.writer && !erased === !change.erased && equal(value, change.value);
    const at = this.#overlays.get(change.key)?.writes.findIndex(same) ?? -1;
    if (at >= 0) {
      this.#lift(change, 0, at + 1, differences);
    }
  }

  /** Removes some of the writes that lie over an entry's key. */
  #lift(entry: Entry, start: number, count: number, differences: Entry[]): void {
    const overlay = this.#overlays.get(entry.key)!;
    overlay.writes.splice(start, count);
    if (overlay.writes.length === 0) {
      this.#overlays.delete(entry.key);
    }
    this.#show(overlay.writes.at(-1) ?? overlay.confirmed ?? erasure(entry), differences);
  }

  #replace(prefix: string, snapshot: Map<string, Entry>, differences: Entry[]): void {
    const hidden = [...this.#overlays.values()].flatMap(({ confirmed }) => confirmed ?? []);
    for (const entry of [...this.table.entries.values(), ...hidden]) {
      if (entry.key.startsWith(prefix) && !snapshot.has(entry.key)) {
        this.#confirm(erasure(entry), differences);
      }
    }
    for (const entry of snapshot.values()) {
      this.#confirm(entry, differences);
    }
  }

  #confirm(entry: Entry, differences: Entry[]): void {
    const overlay = this.#overlays.get(entry.key);
    const before = this.table.entries.get(entry.key);
    if (overlay) {
      overlay.confirmed = entry.erased ? undefined : entry;
    } else {
      this.#show(entry, differences, before && (before.channel !== entry.channel || before.writer !== entry.writer));
    }
  }

  #show(entry: Entry, differences: Entry[], differs = false): void {
    const before = this.table.entries.get(entry.key);
    this.table.put(entry.key, entry.erased ? undefined : entry);
    if (entry.erased ? before : !before || differs || !equal(before.value, entry.value)) {
      differences.push(entry);
    }
  }
}

function erasure(entry: Entry): Entry {
  return { ...entry, value: null, erased: true };
}
