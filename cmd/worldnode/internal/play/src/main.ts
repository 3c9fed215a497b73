import { WorldError } from "./client.js";
import { listen } from "./controls.js";
import { Game } from "./game.js";
import { joinAsGuest } from "./guest.js";
import { byID, log, Panel, say } from "./panel.js";
import { Scene } from "./scene.js";
import { joinAsTab } from "./tab.js";

const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Logs a failure, unless it is only that the node is away, which the notice says, or that the player has changed map. */
function report(error: unknown): void {
  const reason = error instanceof WorldError ? error.reason : "";
  if (reason === "out_of_range") {
    log("There is no gem to move");
  } else if (!["disconnected", "closed", "not_ready", "no_room"].includes(reason)) {
    log(messageOf(error));
  }
}

async function main(): Promise<void> {
  // A page that the browser kept for its Back button has lost its sockets.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  const { world, setting } = await (document.body.classList.contains("guest") ? joinAsGuest() : joinAsTab());
  // A simulator that has just been replaced can have a last step of its bots refused.
  world.on("write.rejected", ({ key, reason, message }) => key.startsWith("world:bots:") || report(new WorldError(reason, message)));

  const game = new Game(world, report);
  const panel = new Panel(game, setting);
  const scene = new Scene(byID<HTMLCanvasElement>("view"), game);
  await setting.enter(game);
  await game.arrive();

  const heading = listen(scene);
  new Worker("tick.js").onmessage = () => {
    game.tick(performance.now(), heading()).catch(report);
    panel.update();
  };
  requestAnimationFrame(function frame(now) {
    scene.draw(now);
    requestAnimationFrame(frame);
  });
}

main().catch((error) => say("notice", messageOf(error)));
