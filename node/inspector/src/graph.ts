// A line graph of the last minute.
import { font, Surface } from "./canvas.js";
import { perFrame } from "./dom.js";
import { roundUp } from "./text.js";
import { colour, onTheme } from "./theme.js";

const span = 60_000;
/** Samples further apart than this are not joined. */
const gap = 5_000;

interface Series {
  colour: string;
  samples: { time: number; value: number }[];
}

export class Graph {
  readonly #series = new Map<string, Series>();
  readonly #redraw = perFrame(() => this.#draw());
  readonly #surface: Surface;

  /** The axis reaches at least `least`, so that noise does not fill the graph. */
  constructor(canvas: HTMLCanvasElement, readonly least: number, readonly label: (value: number) => string, readonly filled: boolean) {
    this.#surface = new Surface(canvas, this.#redraw);
    onTheme(this.#redraw);
  }

  clear(): void {
    this.#series.clear();
    this.#redraw();
  }

  add(time: number, values: { id: string; colour: string; value: number }[]): void {
    for (const { id, colour, value } of values) {
      this.#series.set(id, { colour, samples: [...(this.#series.get(id)?.samples ?? []), { time, value }] });
    }
    for (const [id, series] of this.#series) {
      series.samples = series.samples.filter((sample) => sample.time > time - span - gap);
      if (series.samples.length === 0) {
        this.#series.delete(id);
      }
    }
    this.#redraw();
  }

  #draw(): void {
    const pen = this.#surface.begin();
    const { width, height } = this.#surface;
    const all = [...this.#series.values()];
    const top = roundUp(Math.max(this.least, ...all.map((series) => Math.max(...series.samples.map((sample) => sample.value)))));
    const now = performance.now();
    const x = (time: number) => (width - 3) * (1 - (now - time) / span);
    const y = (value: number) => height - 3 - ((height - 6) * value) / top;

    pen.fillStyle = colour("grid");
    for (const level of [0, top / 2, top]) {
      pen.fillRect(0, Math.round(y(level)), width, 1);
    }
    pen.lineWidth = 1.5;
    for (const series of all) {
      const [line, area] = [new Path2D(), new Path2D()];
      series.samples.forEach(({ time, value }, i) => {
        const joined = time - (series.samples[i - 1]?.time ?? -Infinity) < gap;
        const last = (series.samples[i + 1]?.time ?? Infinity) - time >= gap;
        if (!joined) {
          line.moveTo(x(time), y(value));
          area.moveTo(x(time), y(0));
        }
        line.lineTo(x(time), y(value));
        area.lineTo(x(time), y(value));
        if (last) {
          line.arc(x(time), y(value), 1.2, 0, 2 * Math.PI);
          area.lineTo(x(time), y(0));
        }
      });
      pen.strokeStyle = pen.fillStyle = colour(series.colour);
      pen.globalAlpha = this.filled ? 0.12 : 0;
      pen.fill(area);
      pen.globalAlpha = 1;
      pen.stroke(line);
    }
    pen.font = font(10);
    pen.fillStyle = colour("muted");
    pen.fillText(this.label(top), 0, 15);
  }
}
