// The key tree's panel. Only the rows on the screen exist, and only they are drawn again.
import type { Entry } from "./client.js";
import { byId, make, perFrame, setText } from "./dom.js";
import { ErasedKeys } from "./erased.js";
import type { Session } from "./session.js";
import { count, plain } from "./text.js";
import { KeyTree, type Branch } from "./tree.js";
import { preview } from "./values.js";

const rowHeight = 22;
/** Rows beyond each edge, so that scrolling shows no gap. */
const margin = 6;
const deepestIndent = 10;

interface Row {
  element: HTMLElement;
  name: HTMLElement;
  value: HTMLElement;
  branch?: Branch;
  path: string;
  /** Whether its value has changed since it was drawn. */
  stale: boolean;
}

export class Keys {
  readonly #list = byId("tree");
  readonly #filter = byId<HTMLInputElement>("filter");
  readonly #all = new KeyTree();
  #found?: { tree: KeyTree; matches: (key: string) => boolean };
  readonly #erased: ErasedKeys;
  readonly #rows: Row[] = [];
  #onScreen = new Map<string, Row>();
  /** Branches open by themselves while there is room, until the user has used the tree. */
  #untouched = true;
  /** Whether rows may have moved, and not only values changed. */
  #moved = true;
  #loaded = false;
  #searched = "";
  readonly #redraw = perFrame(() => this.#draw());
  readonly #relay = () => {
    this.#moved = true;
    this.#redraw();
  };

  constructor(readonly session: Session) {
    this.#erased = new ErasedKeys(session, this.#relay);
    session.world.on("change", ({ changes, snapshot }) => {
      this.#apply(changes);
      if (snapshot) {
        this.#loaded = true;
        this.#relay();
      }
    });
    session.on(["place"], () => (this.#loaded = false));
    session.on(["names", "place"], () => {
      this.#rows.forEach((row) => (row.branch = undefined));
      this.#relay();
    });
    session.on(["names"], () => this.#found && this.#match());
    session.on(["select"], () => this.#reveal());
    new ResizeObserver(this.#relay).observe(this.#list);
    this.#list.onscroll = this.#relay;
    this.#list.onkeydown = (event) => this.#press(event);
    this.#filter.oninput = perFrame(() => this.#search());
    this.#filter.onkeydown = (event) => {
      if (event.key === "ArrowDown" || event.key === "Enter") {
        event.preventDefault();
        if (this.#filter.value !== this.#searched) {
          this.#search(); // it would wait for the next frame
        }
        this.#list.focus();
        if (this.#tree.root.keys > 0) {
          this.#goTo(0);
        } else {
          session.select(this.#offers[0]);
        }
      }
    };
    document.addEventListener("keydown", (event) => {
      if (event.key === "/" && !(event.target as Element).closest("input, dialog")) {
        event.preventDefault();
        this.#filter.select();
        this.#filter.focus();
      }
    });
  }

  /** Shows the keys that have this text. */
  filter(text: string): void {
    this.#filter.value = text;
    this.#search();
    this.#filter.scrollIntoView({ block: "nearest" });
  }

  /** The keys without a value that the filter may mean. */
  get #offers(): string[] {
    return this.#found ? this.#erased.find(this.#searched.trim(), this.#found.matches) : [];
  }

  get #tree(): KeyTree {
    return this.#found?.tree ?? this.#all;
  }

  get #cursor(): Branch | undefined {
    return this.session.selected === undefined ? undefined : this.#tree.find(this.session.selected);
  }

  #apply(changes: Entry[]): void {
    for (const { key, erased } of changes) {
      const before = this.#all.root.keys;
      const change = erased ? "remove" : "add";
      this.#all[change](key);
      if (this.#all.root.keys !== before) {
        if (this.#found?.matches(key)) {
          this.#found.tree[change](key);
        }
        this.#relay();
      }
      const row = this.#onScreen.get(key);
      if (row) {
        row.stale = true;
        this.#redraw();
      }
    }
  }

  #search(): void {
    this.#searched = this.#filter.value;
    this.#match();
    this.#list.scrollTop = 0;
    if (!this.#found) {
      this.#reveal();
    }
  }

  /** Finds the keys that have the text in any letter case, as they are stored or as they are shown. */
  #match(): void {
    const { roster, world } = this.session;
    const text = this.#searched.trim().toLowerCase();
    // Spelling a key is slow, and most hold no member's id.
    const matches = (key: string) => key.toLowerCase().includes(text) || (roster.isNamedIn(key) && roster.spell(key).toLowerCase().includes(text));
    this.#found = text ? { tree: new KeyTree(true), matches } : undefined;
    if (this.#found) {
      const { tree } = this.#found;
      world.keys("").filter(matches).forEach((key) => tree.add(key));
    }
    this.#relay();
  }

  /** Opens the way to the selected key, and scrolls to it. */
  #reveal(): void {
    const cursor = this.#cursor;
    this.#relay();
    if (!cursor) {
      return;
    }
    this.#untouched = false;
    for (let up = cursor.parent; up; up = up.parent) {
      this.#tree.setOpen(up, true);
    }
    this.#stretch();
    const top = this.#tree.rowOf(cursor) * rowHeight;
    this.#list.scrollTop = Math.min(top, Math.max(this.#list.scrollTop, top + rowHeight - this.#list.clientHeight));
  }

  #goTo(row: number): void {
    const [branch] = this.#tree.slice(Math.max(0, Math.min(row, this.#tree.root.rows - 1)), 1);
    this.session.select(branch?.path);
  }

  #toggle(branch: Branch): void {
    this.#tree.setOpen(branch, !branch.open && !!branch.children?.size);
    this.session.select(branch.path);
  }

  #press(event: KeyboardEvent): void {
    const cursor = this.#cursor;
    const row = cursor ? this.#tree.rowOf(cursor) : -1;
    const page = Math.floor(this.#list.clientHeight / rowHeight) - 1;
    const steps: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    const step = steps[event.key];
    if (step !== undefined) {
      this.#goTo(row + step);
    } else if (!cursor || event.altKey) {
      return;
    } else if (event.key === "Enter" || event.key === " " || event.key === (cursor.open ? "ArrowLeft" : "ArrowRight")) {
      this.#toggle(cursor);
    } else if (event.key === "ArrowRight") {
      this.#goTo(row + 1);
    } else if (event.key === "ArrowLeft" && cursor.parent?.parent) {
      this.session.select(cursor.parent.path);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** Opens the shallowest branches whose rows still fit. */
  #openWhatFits(fit: number): void {
    const queue = this.#all.root.rows < fit ? [this.#all.root] : [];
    for (const parent of queue) {
      for (const branch of parent.sorted) {
        if (branch.children?.size && (branch.open || this.#all.root.rows + branch.rows <= fit)) {
          this.#all.setOpen(branch, true);
          queue.push(branch);
        }
      }
    }
  }

  #stretch(): void {
    byId("rows").style.height = `${this.#tree.root.rows * rowHeight}px`;
  }

  #draw(): void {
    if (this.#moved) {
      this.#moved = false;
      this.#lay();
      this.#summarise();
    }
    for (const row of this.#onScreen.values()) {
      if (row.stale) {
        const entry = this.session.world.entry(row.path);
        row.stale = false;
        row.element.dataset.channel = entry?.channel ?? "";
        setText(row.value, entry ? preview(entry.value, 64) : count(row.branch?.keys ?? 0));
      }
    }
  }

  #lay(): void {
    const fit = Math.floor(this.#list.clientHeight / rowHeight);
    if (this.#untouched) {
      this.#openWhatFits(fit);
    }
    this.#stretch();
    const first = Math.max(0, Math.floor(this.#list.scrollTop / rowHeight) - margin);
    const branches = this.#tree.slice(first, fit + 2 * margin);
    const cursor = this.#cursor;
    this.#rows.splice(branches.length).forEach((row) => row.element.remove());
    this.#onScreen = new Map();
    this.#list.removeAttribute("aria-activedescendant");
    branches.forEach((branch, i) => {
      const row = (this.#rows[i] ??= this.#newRow(i));
      const { element } = row;
      if (row.branch !== branch) {
        Object.assign(row, { branch, path: branch.path, stale: true });
        row.name.textContent = this.session.roster.spell(branch.name) || "(empty)";
        row.name.title = plain(row.path, 512);
        element.ariaLevel = String(branch.depth + 1);
        element.style.setProperty("--depth", String(Math.min(branch.depth, deepestIndent)));
      }
      row.stale ||= !branch.isKey;
      element.style.translate = `0 ${(first + i) * rowHeight}px`;
      element.ariaExpanded = branch.children?.size ? String(branch.open) : null;
      element.ariaSelected = String(branch === cursor);
      if (branch === cursor) {
        this.#list.setAttribute("aria-activedescendant", element.id);
      }
      this.#onScreen.set(row.path, row);
    });
  }

  #newRow(i: number): Row {
    const [name, value] = [make("bdi", "name"), make("bdi", "value")];
    const row: Row = { element: make("div", "row", name, value), name, value, path: "", stale: true };
    Object.assign(row.element, { id: `row-${i}`, role: "treeitem", onclick: () => row.branch && this.#toggle(row.branch) });
    byId("rows").append(row.element);
    return row;
  }

  #summarise(): void {
    const [all, shown] = [this.#all.root.keys, this.#tree.root.keys];
    setText(byId("key-count"), this.#found ? `${count(shown)} of ${count(all)}` : count(all));
    let why = "There are no keys here yet. They appear as they are written.";
    if (!this.session.room) {
      why = "Choose a room to see its keys.";
    } else if (!this.#loaded) {
      why = "Loading…";
    } else if (this.#found) {
      why = "No key has that text. To find one that was erased, type all of it.";
    }
    setText(byId("no-keys"), why);
    byId("no-keys").hidden = shown > 0;
    this.#erased.draw(this.#offers);
    this.#list.ariaBusy = String(!this.#loaded && !!this.session.room);
  }
}
