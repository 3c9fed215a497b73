import { equal } from "./encode.js";
import { type Outcome, Overlay, type Proposal } from "./overlay.js";
import type { Notifications } from "./protocol.js";
import type { Change, Entry } from "./shapes.js";
import { Table } from "./table.js";

/** A key to `get`, and what to call with the answer. That returns what a reader then finds different. */
export interface Check { key: string; answer: (entry: Entry | undefined) => Entry[] }

/**
 * The node's keys under some prefixes, with the client's unanswered writes laid over them. It does no I/O.
 * Each method applies all that it is given, or holds it all back, and returns what a reader now finds different.
 */
export class Mirror {
  /** None starts with another, so each key has one watch. */
  readonly prefixes: string[];
  readonly table = new Table();
  readonly #overlays = new Map<string, Overlay>();
  /** The overlays whose adds hide another's change, each with the latest such. */
  readonly #behind = new Map<Overlay, Entry>();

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
      this.#amend(entry, differences, (overlay) => overlay.echoed(entry));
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
  propose(writes: Proposal[]): Entry[] {
    const differences: Entry[] = [];
    for (const write of writes) {
      if (!this.#overlays.has(write.key)) {
        this.#overlays.set(write.key, new Overlay(this.table.entries.get(write.key)));
      }
      this.#amend(write, differences, (overlay) => overlay.propose(write));
    }
    return differences;
  }

  /** Takes away writes that have been answered. The node has already sent the change of one that it accepted. */
  settle(writes: Proposal[], outcome: Outcome): Entry[] {
    const differences: Entry[] = [];
    for (const write of writes) {
      this.#amend(write, differences, (overlay) => overlay.settle(write, outcome));
    }
    return differences;
  }

  /** Returns the reads that would bring into view the changes so far, which unanswered adds are hiding. */
  takeChecks(): Check[] {
    const checks = [...this.#behind].map(([behind, change]): Check => ({
      key: change.key,
      answer: (entry) => {
        const differences: Entry[] = [];
        // A later overlay has started from what the node last said, which may be newer than this answer.
        this.#amend(change, differences, (overlay) => overlay === behind && overlay.rebase(entry));
        return differences;
      },
    }));
    this.#behind.clear();
    return checks;
  }

  /** Changes the overlay of an entry's key, if it has one, and shows the result. */
  #amend(entry: Entry, differences: Entry[], change: (overlay: Overlay) => void): void {
    const overlay = this.#overlays.get(entry.key);
    if (overlay) {
      change(overlay);
      if (overlay.empty) {
        this.#overlays.delete(entry.key);
      }
      this.#show(overlay.shown ?? erasure(entry), differences);
    }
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
    if (!overlay) {
      this.#show(entry, differences, before && (before.channel !== entry.channel || before.writer !== entry.writer));
    } else if (!overlay.confirm(entry)) {
      this.#behind.set(overlay, entry);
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

function erasure({ key, channel, writer }: Entry): Entry {
  return { key, channel, writer, value: null, erased: true };
}
