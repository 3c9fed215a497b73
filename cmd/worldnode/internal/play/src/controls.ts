// Turns keys, the mouse and fingers into walking and building.
import { byID } from "./panel.js";
import type { Scene } from "./scene.js";

/** A way to go on the screen. Its length does not matter, and [0, 0] is to stand still. */
type Direction = [right: number, down: number];

const directions: Record<string, Direction> = {
  KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0], ArrowUp: [0, -1], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowRight: [1, 0],
};

/** A finger that has moved this many pixels is walking, and one that has rested this many milliseconds removes. */
const [dragFrom, holdFor] = [14, 500];
/** How far the drawn stick leans, in pixels. */
const mostLean = 36;

/** Starts listening, and returns a function that gives the heading in which the player wants to walk, if any. */
export function listen(scene: Scene): () => number | undefined {
  const sources = [keys(), fingers(scene)];
  mouse(scene);
  return () => {
    const wanted = sources.map((source) => source()).find(([right, down]) => right || down);
    return wanted && Math.atan2(wanted[1], wanted[0]) - Math.PI / 4;
  };
}

function keys(): () => Direction {
  const held = new Set<string>();
  addEventListener("keydown", (event) => {
    if (event.code in directions && !event.ctrlKey && !event.metaKey && !event.altKey) {
      held.add(event.code);
      event.preventDefault();
    }
  });
  addEventListener("keyup", ({ code }) => held.delete(code));
  addEventListener("blur", () => held.clear());
  const sum = (axis: 0 | 1) => [...held].reduce((total, code) => total + directions[code]![axis], 0);
  return () => [sum(0), sum(1)];
}

function mouse(scene: Scene): void {
  const { canvas, game } = scene;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerleave = () => (scene.pointer = undefined);
  canvas.onpointermove = ({ pointerType, offsetX, offsetY }) => {
    scene.pointer = pointerType === "mouse" ? [offsetX, offsetY] : undefined;
  };
  canvas.onpointerdown = ({ pointerType, offsetX, offsetY, button, shiftKey }) => {
    if (pointerType === "mouse") {
      game[button === 0 && !shiftKey ? "build" : "remove"](...scene.pick([offsetX, offsetY]));
    }
  };
}

interface Finger {
  start: [x: number, y: number];
  /** It is a tap until it has moved or rested. */
  gesture: "tap" | "hold" | "drag";
  direction: Direction;
  timer: number;
}

/** A drag walks, a tap builds and a hold removes. A pen counts as a finger. */
function fingers(scene: Scene): () => Direction {
  const { canvas, game } = scene;
  const down = new Map<number, Finger>();
  const walking = () => [...down.values()].find(({ gesture }) => gesture === "drag");

  canvas.addEventListener("pointerdown", ({ pointerType, pointerId, offsetX, offsetY }) => {
    if (pointerType === "mouse") {
      return;
    }
    const hold = () => {
      finger.gesture = "hold";
      game.remove(...scene.pick(finger.start));
    };
    const finger: Finger = { start: [offsetX, offsetY], gesture: "tap", direction: [0, 0], timer: setTimeout(hold, holdFor) };
    down.set(pointerId, finger);
    canvas.setPointerCapture(pointerId);
  });
  canvas.addEventListener("pointermove", ({ pointerId, offsetX, offsetY }) => {
    const finger = down.get(pointerId);
    if (!finger) {
      return;
    }
    const moved: Direction = [offsetX - finger.start[0], offsetY - finger.start[1]];
    if (Math.hypot(...moved) >= dragFrom) {
      clearTimeout(finger.timer);
      [finger.gesture, finger.direction] = ["drag", moved];
    } else {
      finger.direction = [0, 0];
    }
    showStick(walking());
  });
  for (const ending of ["pointerup", "pointercancel"] as const) {
    canvas.addEventListener(ending, ({ pointerId }) => {
      const finger = down.get(pointerId);
      clearTimeout(finger?.timer);
      down.delete(pointerId);
      showStick(walking());
      if (finger?.gesture === "tap" && ending === "pointerup") {
        game.build(...scene.pick(finger.start));
      }
    });
  }
  return () => walking()?.direction ?? [0, 0];
}

function showStick(finger: Finger | undefined): void {
  const [stick, knob] = [byID("stick"), byID("knob")];
  stick.hidden = !finger;
  if (finger) {
    const { start: [x, y], direction: [right, down] } = finger;
    const lean = Math.min(1, mostLean / Math.hypot(right, down));
    stick.style.translate = `${x}px ${y}px`;
    knob.style.translate = `${right * lean}px ${down * lean}px`;
  }
}
