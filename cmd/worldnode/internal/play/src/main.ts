import { remove } from "./blocks.js";
import { connect, WorldError } from "./client.js";
import { Game } from "./game.js";
import { byID, log, Panel, say } from "./panel.js";
import { Scene } from "./scene.js";
import { Seat } from "./seat.js";

/** Which way each key goes on the screen. */
const directions: Record<string, [right: number, down: number]> = {
  KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0], ArrowUp: [0, -1], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowRight: [1, 0],
};

/** Returns a function that gives the heading of the keys that are held, if any are. */
function steering(): () => number | undefined {
  const held = new Set<string>();
  addEventListener("keydown", (event) => {
    if (event.code in directions && !event.ctrlKey && !event.metaKey && !event.altKey) {
      held.add(event.code);
      event.preventDefault();
    }
  });
  addEventListener("keyup", ({ code }) => held.delete(code));
  addEventListener("blur", () => held.clear());
  return () => {
    const sum = (axis: 0 | 1) => [...held].reduce((total, code) => total + directions[code]![axis], 0);
    return sum(0) || sum(1) ? Math.atan2(sum(1), sum(0)) - Math.PI / 4 : undefined;
  };
}

function aiming(scene: Scene): void {
  const { canvas, game } = scene;
  canvas.onpointermove = ({ offsetX, offsetY }) => (scene.pointer = [offsetX, offsetY]);
  canvas.onpointerleave = () => (scene.pointer = undefined);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = ({ offsetX, offsetY, button, shiftKey }) => {
    scene.pointer = [offsetX, offsetY];
    if (button === 0 && !shiftKey) {
      game.build(...scene.pick()!);
    } else if (game.ready) {
      remove(game.world, ...scene.pick()!);
    }
  };
}

const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Logs a failure, unless it is only that the node is away, which the notice says. */
function report(error: unknown): void {
  if (!(error instanceof WorldError && ["disconnected", "closed", "not_ready"].includes(error.reason))) {
    log(messageOf(error));
  }
}

async function main(): Promise<void> {
  byID("add").onclick = () => open("/", "_blank", "popup,noopener,width=1100,height=700");
  const seat = new Seat(log);
  await seat.taken;
  const world = await connect({ ...seat.locate(), locate: () => seat.locate() });
  // A simulator that has just been replaced can have a last step of its bots refused.
  world.on("write.rejected", ({ key, reason, message }) => key.startsWith("world:bots:") || report(new WorldError(reason, message)));

  const game = new Game(world, seat);
  const panel = new Panel(game, report);
  const scene = new Scene(byID<HTMLCanvasElement>("view"), game);
  await game.start();

  const heading = steering();
  aiming(scene);
  new Worker("tick.js").onmessage = () => {
    if (seat.ended) {
      world.close();
    }
    game.tick(performance.now(), heading()).catch(report);
    panel.update();
  };
  requestAnimationFrame(function frame(now) {
    scene.draw(now);
    requestAnimationFrame(frame);
  });
}

main().catch((error) => say("notice", messageOf(error)));
