// Draws the game from above and aside, around the player.
import * as art from "./art.js";
import { distance, type Pose } from "./body.js";
import type { XYZ } from "./client.js";
import type { Game } from "./game.js";
import { colorOf } from "./roster.js";

interface Sprite { at: XYZ; draw: () => void }

export class Scene {
  /** Where the mouse is on the canvas, if it is. */
  pointer: [number, number] | undefined;

  readonly #pen: CanvasRenderingContext2D;
  readonly #pictures = new Map<string, HTMLCanvasElement>();
  /** Where each body was last drawn. It glides from there, since positions come less often than frames. */
  #shown = new Map<string, XYZ>();
  #camera: XYZ = [0, 1, 0];
  #drawn = 0;

  constructor(readonly canvas: HTMLCanvasElement, readonly game: Game) {
    this.#pen = canvas.getContext("2d", { alpha: false })!;
  }

  /** Returns the column at a point of the canvas: that of the nearest block or chest there, or else of the ground. */
  pick([left, top]: [number, number]): [x: number, z: number] {
    const across = (left - this.canvas.clientWidth / 2) / art.wide;
    const columnAt = (height: number): [number, number] => {
      const down = (top - this.canvas.clientHeight / 2 + height * art.tall) / art.deep;
      return [Math.floor(this.#camera[0] + (down + across) / 2), Math.floor(this.#camera[2] + (down - across) / 2)];
    };
    for (let height = 3; height > 0; height -= 1 / 16) {
      const [x, z] = columnAt(height);
      const look = this.game.terrain.lookAt([x, Math.ceil(height), z]);
      if (look === "block" || look === "chest") {
        return [x, z];
      }
    }
    return columnAt(0);
  }

  draw(now: number): void {
    const { canvas, game } = this;
    const pen = this.#pen;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio)) as [number, number];
    if (canvas.width !== width || canvas.height !== height) {
      [canvas.width, canvas.height] = [width, height];
      this.#pictures.clear();
    }
    const { bodies, labels } = this.#bodies(now);
    const cells = game.terrain.cells;
    pen.resetTransform();
    pen.fillStyle = cells.find(({ look }) => look === "liquid")?.color ?? "#161a28";
    pen.fillRect(0, 0, width, height);

    const [floor, standing]: [Sprite[], Sprite[]] = [[], bodies];
    for (const cell of cells) {
      const [x, y, z] = cell.at;
      const variety = Math.floor(Math.abs(Math.sin(x * 12.99 + z * 78.23 + y) * 43758) % 1 * 8) / 7;
      const draw = () => this.#stamp(`${cell.look} ${cell.color} ${y} ${variety}`, (pen) => art.cell(pen, cell, variety));
      (y === 0 ? floor : standing).push({ at: [x + 0.5, Math.max(y, 1), z + 0.5], draw });
      if (cell.look === "chest") {
        labels.push({ at: [x + 0.5, y, z + 0.5], draw: () => art.label(pen, `Chest: ${game.loot.inChest}`, art.gemColor, -46) });
      }
    }
    for (const { position } of game.loot.drops) {
      standing.push({ at: position, draw: () => art.gem(pen, 3 * Math.sin(now / 250)) });
    }
    const site = this.pointer && game.site(...this.pick(this.pointer));
    if (site) {
      const draw = () => {
        pen.globalAlpha = 0.45;
        art.cube(pen, colorOf(game.roster.ownName));
        pen.globalAlpha = 1;
      };
      standing.push({ at: [site[0] + 0.5, site[1], site[2] + 0.5], draw });
    }
    [floor, standing, labels].forEach((layer) => this.#paint(layer));
  }

  #bodies(now: number): { bodies: Sprite[]; labels: Sprite[] } {
    const { game } = this;
    const [bodies, labels]: [Sprite[], Sprite[]] = [[], []];
    const [before, glide] = [this.#shown, 1 - Math.exp((this.#drawn - now) / 60)];
    [this.#shown, this.#drawn] = [new Map<string, XYZ>(), now];
    const place = (id: string, { position }: Pose) => {
      const last = before.get(id) ?? position;
      const gap = distance(last, position);
      const at = gap > 3 || gap < 0.005 ? position : (last.map((n, axis) => n + (position[axis]! - n) * glide) as XYZ);
      this.#shown.set(id, at);
      return { at, hop: gap > 0.02 ? 4 * Math.abs(Math.sin(now / 110)) : 0 };
    };
    for (const { member, pose } of game.walkers) {
      const { at, hop } = place(member, pose);
      const [name, own] = [game.roster.nameOf(member), member === game.world.member];
      this.#camera = own ? at : this.#camera;
      bodies.push({ at, draw: () => art.player(this.#pen, colorOf(name), pose.heading, hop) });
      labels.push({ at, draw: () => art.label(this.#pen, own ? `${name} (you)` : name, colorOf(name), -52) });
    }
    for (const bot of game.bots.all.filter(({ placed }) => placed)) {
      const pose = game.bots.pose(bot);
      const { at, hop } = place(bot.key, pose);
      bodies.push({ at, draw: () => art.bot(this.#pen, bot.kind, pose.heading, hop) });
    }
    return { bodies, labels };
  }

  /** Draws from back to front, on whole pixels. */
  #paint(sprites: Sprite[]): void {
    const scale = devicePixelRatio;
    const project = ([x, y, z]: XYZ) => [Math.round((x - z) * art.wide * scale), Math.round(((x + z) * art.deep - y * art.tall) * scale)] as const;
    const [left, top] = project(this.#camera);
    for (const { at, draw } of sprites.sort((a, b) => a.at[0] + a.at[2] - (b.at[0] + b.at[2]) || a.at[1] - b.at[1])) {
      const [x, y] = project(at);
      this.#pen.setTransform(scale, 0, 0, scale, x - left + (this.canvas.width >> 1), y - top + (this.canvas.height >> 1));
      draw();
    }
  }

  /** Draws a picture that never changes, from a copy made the first time. */
  #stamp(name: string, draw: (pen: CanvasRenderingContext2D) => void): void {
    const [left, top, width, height] = [-32, -80, 64, 108];
    let picture = this.#pictures.get(name);
    if (!picture) {
      picture = Object.assign(document.createElement("canvas"), { width: width * devicePixelRatio, height: height * devicePixelRatio });
      const pen = picture.getContext("2d")!;
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.translate(-left, -top);
      draw(pen);
      this.#pictures.set(name, picture);
    }
    this.#pen.drawImage(picture, left, top, width, height);
  }
}
