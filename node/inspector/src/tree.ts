// Keys as a tree of their segments, which finds any screenful of rows without walking the rest.

export class Branch {
  /** Whether the path is itself a key. It can have children too. */
  isKey = false;
  /** How many keys are at or below it. */
  keys = 0;
  children?: Map<string, Branch>;
  /** The children that are open. */
  opened?: Set<Branch>;
  readonly depth: number;
  readonly #number: number;
  // The children in order as of the last look, and those that have come or gone since.
  #sorted?: Branch[];
  #moved?: Set<Branch>;

  constructor(readonly name: string, readonly parent?: Branch) {
    this.depth = parent ? parent.depth + 1 : -1;
    this.#number = /^-?\d{1,15}$/.test(name) ? Number(name) : Infinity;
  }

  /** Numbers come first and by value, so that 9 is before 10. */
  static compare(this: void, a: Branch, b: Branch): number {
    return a.#number !== b.#number ? a.#number - b.#number : a.name < b.name ? -1 : a.name > b.name ? 1 : 0;
  }

  get path(): string {
    return this.parent?.parent ? `${this.parent.path}:${this.name}` : this.name;
  }

  get open(): boolean {
    return this.parent?.opened?.has(this) ?? !this.parent;
  }

  /** How many rows are below it when it is open. */
  get rows(): number {
    let rows = this.children?.size ?? 0;
    this.opened?.forEach((child) => (rows += child.rows));
    return rows;
  }

  get sorted(): Branch[] {
    if (!this.#sorted) {
      this.#sorted = [...(this.children?.values() ?? [])].sort(Branch.compare);
      this.#moved = new Set();
    }
    for (const child of this.#moved ?? []) {
      if (child.keys > 0) {
        this.#sorted.splice(search(this.#sorted, child), 0, child);
      } else {
        this.#sorted.splice(search(this.#sorted, child), 1);
      }
    }
    this.#moved?.clear();
    return this.#sorted;
  }

  /** Notes that a child has come or gone. Past a few hundred, sorting anew is quicker. */
  moved(child: Branch): void {
    if (this.#moved && !this.#moved.delete(child) && this.#moved.add(child).size > 500) {
      this.#sorted = this.#moved = undefined;
    }
  }
}

function search(sorted: Branch[], branch: Branch): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (Branch.compare(sorted[middle]!, branch) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

export class KeyTree {
  readonly root = new Branch("");

  /** A flat tree has each whole key as one row. */
  constructor(readonly flat = false) {}

  #segments(key: string): string[] {
    return this.flat ? [key] : key.split(":");
  }

  find(path: string): Branch | undefined {
    return this.#segments(path).reduce<Branch | undefined>((at, name) => at?.children?.get(name), this.root);
  }

  add(key: string): void {
    let at = this.root;
    for (const name of this.#segments(key)) {
      let child = (at.children ??= new Map<string, Branch>()).get(name);
      if (!child) {
        at.children.set(name, (child = new Branch(name, at)));
        at.moved(child);
      }
      at = child;
    }
    if (!at.isKey) {
      at.isKey = true;
      for (let up: Branch | undefined = at; up; up = up.parent) {
        up.keys++;
      }
    }
  }

  remove(key: string): void {
    let at = this.find(key);
    if (!at?.isKey) {
      return;
    }
    for (at.isKey = false; at; at = at.parent) {
      if (--at.keys === 0 && at.parent) {
        at.parent.children?.delete(at.name);
        at.parent.opened?.delete(at);
        at.parent.moved(at);
      }
    }
  }

  setOpen(branch: Branch, open: boolean): void {
    if (open && branch.parent) {
      (branch.parent.opened ??= new Set()).add(branch);
    } else {
      branch.parent?.opened?.delete(branch);
    }
  }

  /** Returns the row of a branch whose parents are all open. */
  rowOf(branch: Branch): number {
    const { parent } = branch;
    if (!parent) {
      return -1;
    }
    let row = this.rowOf(parent) + 1 + search(parent.sorted, branch);
    parent.opened?.forEach((other) => (row += Branch.compare(other, branch) < 0 ? other.rows : 0));
    return row;
  }

  /** Returns up to `most` rows from the row `first` on. */
  slice(first: number, most: number): Branch[] {
    const rows: Branch[] = [];
    collect(this.root, first, most, rows);
    return rows;
  }
}

function collect(parent: Branch, skip: number, most: number, rows: Branch[]): void {
  const { sorted } = parent;
  let next = 0;
  const takeUpTo = (end: number) => {
    const skipped = Math.min(skip, end - next);
    skip -= skipped;
    for (next += skipped; next < end && rows.length < most; next++) {
      rows.push(sorted[next]!);
    }
  };
  for (const child of [...(parent.opened ?? [])].sort(Branch.compare)) {
    takeUpTo(search(sorted, child) + 1);
    const below = child.rows;
    if (skip < below && rows.length < most) {
      collect(child, skip, most, rows);
    }
    skip = Math.max(0, skip - below);
  }
  takeUpTo(sorted.length);
}
