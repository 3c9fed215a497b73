// The pointer and the keyboard on the map.
import { byId } from "../dom.js";

export interface Controls {
  pan(right: number, down: number): void;
  zoom(factor: number, at?: [number, number]): void;
  recentre(): void;
  point(at?: [number, number]): void;
  click(): void;
}

const step = 60;
const zoomStep = 1.5;
/** A press that moves fewer pixels than this is a click. */
const slop = 4;

export function bindControls(world: HTMLElement, to: Controls): void {
  const at = (event: MouseEvent): [number, number] => {
    const box = world.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  let held: { at: [number, number]; dragged: boolean } | undefined;

  world.onpointerdown = (event) => {
    if (event.button === 0) {
      held = { at: at(event), dragged: false };
      world.setPointerCapture(event.pointerId);
      to.point(held.at);
    }
  };
  world.onpointermove = (event) => {
    const now = at(event);
    if (held && (held.dragged || Math.hypot(held.at[0] - now[0], held.at[1] - now[1]) > slop)) {
      to.pan(held.at[0] - now[0], held.at[1] - now[1]);
      held = { at: now, dragged: true };
    }
    to.point(now);
  };
  world.onpointerup = () => {
    if (held && !held.dragged) {
      to.click();
    }
  };
  world.onlostpointercapture = () => (held = undefined);
  world.onpointerleave = () => to.point();
  world.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    to.zoom(Math.exp(-pixels / 400), at(event));
  }, { passive: false });

  const zoomIn = (byId("zoom-in").onclick = () => to.zoom(zoomStep));
  const zoomOut = (byId("zoom-out").onclick = () => to.zoom(1 / zoomStep));
  const keys: Record<string, () => void> = {
    ArrowLeft: () => to.pan(-step, 0),
    ArrowRight: () => to.pan(step, 0),
    ArrowUp: () => to.pan(0, -step),
    ArrowDown: () => to.pan(0, step),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    Home: (byId("recentre").onclick = () => to.recentre()),
  };
  world.onkeydown = (event) => {
    const action = keys[event.key];
    if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      action();
    }
  };
}
