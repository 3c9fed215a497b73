// The pictures. Each is drawn around the point where it meets the ground.
import type { Cell } from "./terrain.js";

type Pen = CanvasRenderingContext2D;

/** In pixels: half the width and half the depth of a cell's top, and a cell's height. */
export const [wide, deep, tall] = [28, 14, 28];

/** Returns a colour that is lighter for an amount above 0, and darker below. */
export function shade(color: string, amount: number): string {
  const part = (at: number) => parseInt(color.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map((at) => Math.round(part(at) + (amount > 0 ? 255 - part(at) : part(at)) * amount));
  return "#" + mixed.map((n) => n.toString(16).padStart(2, "0")).join("");
}

function polygon(pen: Pen, color: string, ...points: [number, number][]): void {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.closePath();
  pen.fillStyle = pen.strokeStyle = color;
  pen.lineWidth = 0.7; // closes the seams between neighbours
  pen.fill();
  pen.stroke();
}

function oval(pen: Pen, color: string, x: number, y: number, rx: number, ry = rx): void {
  pen.beginPath();
  pen.ellipse(x, y, rx, ry, 0, 0, 2 * Math.PI);
  pen.fillStyle = color;
  pen.fill();
}

function slab(pen: Pen, color: string, bottom: number, top: number): void {
  polygon(pen, shade(color, -0.18), [-wide, top], [0, top + deep], [0, bottom + deep], [-wide, bottom]);
  polygon(pen, shade(color, -0.34), [wide, top], [0, top + deep], [0, bottom + deep], [wide, bottom]);
  polygon(pen, color, [-wide, top], [0, top - deep], [wide, top], [0, top + deep]);
}

export function cube(pen: Pen, color: string): void {
  slab(pen, color, 0, -tall);
  pen.strokeStyle = shade(color, 0.3);
  pen.lineWidth = 1;
  pen.stroke();
}

const shadow = (pen: Pen, size: number) => oval(pen, "#00000030", 0, 0, size, size / 2);

function chest(pen: Pen, color: string): void {
  shadow(pen, 26);
  pen.scale(0.8, 0.8);
  slab(pen, color, 0, -17);
  slab(pen, "#ffc65c", -17, -20);
  slab(pen, shade(color, 0.15), -20, -29);
  polygon(pen, "#ffe9a8", [-18, -16], [-10, -12], [-10, -3], [-18, -7]);
}

export const gemColor = "#ff7de9";

export function gem(pen: Pen, hop: number): void {
  const y = -20 - hop;
  shadow(pen, 9);
  polygon(pen, gemColor, [-10, y], [0, y], [0, y + 13]);
  polygon(pen, shade(gemColor, -0.3), [10, y], [0, y], [0, y + 13]);
  polygon(pen, shade(gemColor, 0.5), [-10, y], [-5, y - 6], [5, y - 6], [10, y]);
}

/** Draws a cell of the terrain. `variety` is from 0 to 1, and always the same for one place. */
export function cell(pen: Pen, { at, look, color }: Cell, variety: number): void {
  if (look === "liquid") {
    if (variety > 0.8) {
      oval(pen, shade(color, 0.22), 0, 8, 10, 1.2);
      oval(pen, shade(color, 0.22), 9, 12, 6, 1.2);
    }
  } else if (look === "tree") {
    shadow(pen, 19);
    polygon(pen, "#7a5236", [-4, 1], [4, 1], [4, -16], [-4, -16]);
    for (const tier of [0, 1, 2]) {
      const [y, half, rise] = [-16 - tier * (13 + 4 * variety), 23 - 5 * tier, 30 - 2 * tier];
      polygon(pen, shade(color, 0.08 * tier), [-half, y], [0, y + 7], [0, y - rise]);
      polygon(pen, shade(color, 0.06 * tier - 0.24), [half, y], [0, y + 7], [0, y - rise]);
    }
  } else if (look === "crystal") {
    oval(pen, color + "30", 0, 0, 26, 13);
    for (const [x, rise] of [[-9, 20], [9, 26], [0, 34 + 14 * variety]] as const) {
      polygon(pen, shade(color, 0.3), [x, 4], [x - 6, 0], [1.5 * x - 6, 9 - rise], [1.6 * x, -rise]);
      polygon(pen, shade(color, -0.25), [x, 4], [x + 6, 0], [1.5 * x + 6, 9 - rise], [1.6 * x, -rise]);
    }
  } else if (look === "flowers") {
    [[-9, 0], [3, -5], [8, 3]].forEach(([x, y]) => oval(pen, color, x! + 6 * variety, y!, 2.4));
  } else if (look === "chest") {
    chest(pen, color);
  } else if (look === "block") {
    cube(pen, color);
  } else if (at[1] === 0) {
    slab(pen, shade(color, 0.07 * variety - 0.035), 9, 0);
  } else {
    cube(pen, shade(color, 0.1 * variety - 0.05));
  }
}

/** Returns which way a heading points on the screen. */
function facing(heading: number): [number, number] {
  return [Math.cos(heading + Math.PI / 4), Math.sin(heading + Math.PI / 4)];
}

function eyes(pen: Pen, color: string, x: number, y: number, apart: number): void {
  [-apart, apart].forEach((side) => oval(pen, color, x + side, y, 1.4, 1.9));
}

export function player(pen: Pen, color: string, heading: number, hop: number): void {
  const [x, y] = facing(heading);
  shadow(pen, 13);
  oval(pen, shade(color, -0.3), 0, -12 - hop, 11, 13);
  oval(pen, color, -1.5, -13 - hop, 9, 11.5);
  oval(pen, shade(color, -0.12), 0, -31 - hop, 11);
  if (y > -0.5) {
    oval(pen, "#fff1dc", 3 * x, -29.5 - hop, 7.5, 7);
    eyes(pen, "#2a2438", 4.5 * x, -30 - hop, 3);
  }
}

export function bot(pen: Pen, kind: string, heading: number, hop: number): void {
  const [x, y] = facing(heading);
  shadow(pen, 15);
  if (kind !== "sheep") {
    oval(pen, "#8ee85e", 0, -9 - hop, 14 - hop / 2, 10 + hop / 2);
    oval(pen, "#d2ffb0", -5, -14 - hop, 3.5, 2);
    return eyes(pen, "#1d3a14", 5 * x, -9 - hop + 2 * y, 3.5);
  }
  const wool = () => {
    [-7, 7].forEach((side) => oval(pen, "#3b3646", side, -3, 2, 5));
    oval(pen, "#d9dbe6", 0, -12 - hop / 2, 15, 9);
    [[-8, -15], [0, -18], [8, -15], [0, -13]].forEach(([dx, dy]) => oval(pen, "#ffffff", dx!, dy! - hop / 2, 7));
  };
  const head = () => {
    oval(pen, "#3b3646", 14 * x, -15 + 5 * y - hop / 2, 6, 6.5);
    eyes(pen, "#ffffff", 15 * x, -16 + 5 * y - hop / 2, 2.3);
  };
  (y > -0.3 ? [wool, head] : [head, wool]).forEach((draw) => draw());
}

export function label(pen: Pen, text: string, color: string, y: number): void {
  pen.font = "600 12px system-ui, sans-serif";
  const width = pen.measureText(text).width + 14;
  pen.beginPath();
  pen.roundRect(-width / 2, y - 13, width, 18, 9);
  pen.fillStyle = "#161a28dd";
  pen.fill();
  pen.fillStyle = color;
  pen.textAlign = "center";
  pen.fillText(text, 0, y);
}
