// A canvas that is drawn on in CSS pixels, and is sharp on any screen.

export class Surface {
  width = 0;
  height = 0;

  constructor(readonly canvas: HTMLCanvasElement, resized: () => void) {
    new ResizeObserver(() => {
      this.width = canvas.clientWidth;
      this.height = canvas.clientHeight;
      resized();
    }).observe(canvas);
  }

  /** Returns the context, with nothing drawn on it. */
  begin(): CanvasRenderingContext2D {
    const [width, height] = [Math.round(this.width * devicePixelRatio), Math.round(this.height * devicePixelRatio)];
    if (this.canvas.width !== width || this.canvas.height !== height) {
      Object.assign(this.canvas, { width, height });
    }
    const pen = this.canvas.getContext("2d")!;
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.lineJoin = "round";
    return pen;
  }
}

const family = getComputedStyle(document.documentElement).fontFamily;

export function font(size: number, weight = 400): string {
  return `${weight} ${size}px ${family}`;
}
