import { equal } from "./encode.js";
import type { Entry, Integer } from "./shapes.js";
import { integer, type Value } from "./value.js";

/** A write that the node has yet to answer. It is the entry that it leaves or, with `add`, an amount to add to the one before. */
export interface Proposal extends Entry { add?: Integer }

/** How a write ended. One that was lost with the connection may or may not have been made. */
export type Outcome = "accepted" | "refused" | "lost";

/**
 * One key's unanswered writes, oldest first, over what the node has said of the key.
 *
 * A change comes ahead of its write's answer, and a counter's change gives only the sum, so there is no telling
 * which unanswered adds it holds. Adding them to it could count them twice. They are added to `base` instead, which
 * is known to hold none of them, and which stands still while other members' changes arrive. It catches up when
 * the last add is answered, or else by a `get`: that sees every write that was sent before it, and none sent after.
 */
export class Overlay {
  readonly #writes: Proposal[] = [];
  #adds = 0;
  #confirmed: Entry | undefined;
  #base: Entry | undefined;
  #shown: Entry | undefined;

  constructor(confirmed: Entry | undefined) {
    this.#shown = this.#base = this.#confirmed = confirmed;
  }

  get confirmed(): Entry | undefined { return this.#confirmed; }
  get shown(): Entry | undefined { return this.#shown; }
  get empty(): boolean { return this.#writes.length === 0; }

  propose(write: Proposal): void {
    this.#writes.push(write);
    this.#adds += Number(isAdd(write));
    this.#shown = apply(this.#shown, write);
  }

  /** Takes what the node says of the key. It returns false if that has news which only a `get` can bring into view. */
  confirm(entry: Entry): boolean {
    this.#confirmed = entry.erased ? undefined : entry;
    if (this.#adds === 0) {
      this.#base = this.#confirmed;
      return true;
    }
    let own = this.#base;
    return this.#writes.some((write) => same((own = apply(own, write)), entry));
  }

  /**
   * Takes away the set or the erase that a change tells of, and those before it. Its answer
   * can lag behind later changes, and until then it would hide another member's newer write.
   */
  echoed(change: Entry): void {
    const at = this.#adds > 0 ? -1 : this.#writes.findIndex((write) => same(write, change));
    if (at >= 0) {
      this.#remove(0, at + 1);
    }
  }

  settle(write: Proposal, outcome: Outcome): void {
    const at = this.#writes.indexOf(write);
    if (at < 0) {
      return;
    } else if (outcome === "lost" && this.#adds > 0) { // so are the rest, and the sums on the way back were never true
      this.#remove(0, this.#writes.length);
    } else if (outcome === "accepted" && at === 0 && this.#adds > Number(isAdd(write))) {
      this.#base = apply(this.#base, this.#writes.shift()!);
      this.#adds -= Number(isAdd(write));
    } else {
      this.#remove(at, 1);
    }
  }

  /** Takes the answer to a `get`. The writes before that have been answered, so those that are left came after it. */
  rebase(base: Entry | undefined): void {
    this.#base = base;
    this.#refold();
  }

  #remove(start: number, count: number): void {
    this.#adds -= this.#writes.splice(start, count).filter(isAdd).length;
    this.#refold();
  }

  #refold(): void {
    if (this.#adds > 0) {
      this.#shown = this.#writes.reduce(apply, this.#base);
    } else {
      this.#base = this.#confirmed;
      this.#shown = this.#writes.at(-1) ?? this.#confirmed;
    }
  }
}

function isAdd(write: Proposal): boolean {
  return write.add !== undefined;
}

function same(a: Entry | undefined, b: Entry): boolean {
  return a?.writer === b.writer && !a.erased === !b.erased && equal(a.value, b.value);
}

/** Returns what a write makes of a key. An add that the node is going to refuse leaves it as it is. */
function apply(before: Entry | undefined, write: Proposal): Entry | undefined {
  const { key, channel, writer, add } = write;
  if (add === undefined) {
    return write;
  }
  const start = !before || before.erased ? 0 : before.value;
  if (!isInteger(start)) {
    return before;
  }
  const sum = BigInt(start) + BigInt(add);
  return BigInt.asIntN(64, sum) === sum ? { key, channel, writer, value: integer(sum) } : before;
}

export function isInteger(value: Value | undefined): value is Integer {
  return typeof value === "bigint" || (Number.isSafeInteger(value) && !Object.is(value, -0));
}
