// A chunk's collision, read from its binary form and painted as seen from above.
import { colour } from "../theme.js";

/** Of a chunk with more shapes, an even sample is painted. */
const mostPainted = 50_000;
const [boxFloats, triangleFloats, pillarFloats] = [6, 9, 10];

export class Shapes {
  readonly count: number;
  readonly #size: number;
  readonly #floats: Float32Array;
  /** Where each shape starts in the floats, lowest first. */
  readonly #order: { at: number; box: boolean; top: number }[] = [];

  constructor(bytes: ArrayBuffer) {
    const [, , size = 1, boxes = 0, triangles = 0, pillars = 0] = new Uint32Array(bytes, 0, 6);
    const f = (this.#floats = new Float32Array(bytes, 24));
    this.#size = size;
    this.count = boxes + triangles + pillars;
    const every = Math.ceil(this.count / mostPainted);
    let at = 0;
    for (let i = 0; i < this.count; i++) {
      const box = i < boxes;
      if (i % every === 0) {
        this.#order.push({ at, box, top: box ? f[at + 4]! : (f[at + 1]! + f[at + 4]! + f[at + 7]!) / 3 });
      }
      at += box ? boxFloats : i < boxes + triangles ? triangleFloats : pillarFloats;
    }
    this.#order.sort((a, b) => a.top - b.top);
  }

  /** Returns a square picture, shaded by where each top lies from `low` to `high`, which are measured from the chunk's floor. */
  paint(pixels: number, low: number, high: number): OffscreenCanvas {
    const picture = new OffscreenCanvas(pixels, pixels);
    const pen = picture.getContext("2d")!;
    const shades = ramp(colour("low"), colour("high"));
    const f = this.#floats;
    pen.scale(pixels / this.#size, pixels / this.#size);
    pen.lineWidth = this.#size / pixels;
    pen.lineJoin = "round";
    for (const { at, box, top } of this.#order) {
      const level = Math.min(1, Math.max(0, (top - low) / (high - low || 1)));
      pen.fillStyle = pen.strokeStyle = shades[Math.round(level * (shades.length - 1))]!;
      pen.beginPath();
      if (box) {
        pen.rect(f[at]!, f[at + 2]!, f[at + 3]! - f[at]!, f[at + 5]! - f[at + 2]!);
      } else {
        [0, 3, 6].forEach((corner) => pen.lineTo(f[at + corner]!, f[at + corner + 2]!));
        pen.closePath();
      }
      pen.fill();
      // The outline closes the seams between neighbours, and is all that shows of an upright face.
      pen.stroke();
    }
    return picture;
  }
}

function ramp(from: string, to: string): string[] {
  const [a, b] = [from, to].map((rgb) => rgb.match(/\d+/g)!.map(Number)) as [number[], number[]];
  return Array.from({ length: 33 }, (_, i) => `rgb(${a.map((part, c) => Math.round(part + ((b[c]! - part) * i) / 32)).join()})`);
}
