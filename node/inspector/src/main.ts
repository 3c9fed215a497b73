// The inspector: a tool's view of one node. It acts within that node's role, and is never a game.
import { showAuthority } from "./authority.js";
import { connect, WorldError } from "./client.js";
import { Detail } from "./detail.js";
import { byId } from "./dom.js";
import { showGate, takeCredentials } from "./gate.js";
import { History } from "./history.js";
import { KeyActions } from "./edit/actions.js";
import { Keys } from "./keys.js";
import { MapPanel } from "./map/panel.js";
import { showMembers } from "./members.js";
import { showNetwork } from "./network.js";
import { Place } from "./place.js";
import { Problems } from "./problems.js";
import { showSaves } from "./saves.js";
import { Session } from "./session.js";
import { Status } from "./status.js";
import { describe } from "./text.js";
import { startTheme } from "./theme.js";

const retryAfter = 2000;

function isWrongToken(error: unknown): boolean {
  return error instanceof WorldError && error.reason === "unauthorized";
}

function refuse(error: unknown): void {
  if (isWrongToken(error)) {
    sessionStorage.removeItem("token");
    showGate("That token does not fit this node", "A node makes a new token each time it starts. To get the current one, run:");
  } else {
    showGate("The node cannot be reached", `${describe(error)}. Check that it is running, and then run:`);
  }
}

async function open(token: string): Promise<void> {
  let world;
  try {
    world = await connect({ api: `${location.origin.replace(/^http/, "ws")}/v1`, http: location.origin, token, game: false });
  } catch (error) {
    refuse(error);
    if (!isWrongToken(error)) {
      setTimeout(() => void open(token), retryAfter);
    }
    return;
  }
  world.on("connection", ({ state, error }) => state === "closed" && refuse(error));
  byId("gate").hidden = true;
  byId("app").hidden = false;

  const session = new Session(world);
  const place = new Place(session, new Status(session));
  new Problems(session, place, new Keys(session));
  new Detail(session);
  new History(session, new KeyActions(session));
  new MapPanel(session);
  showMembers(session);
  showSaves(session, place);
  showAuthority(session);
  showNetwork(session);
  await session.start();
  await place.start();
}

startTheme();
const token = takeCredentials();
if (token) {
  void open(token);
} else {
  showGate("The inspector needs this node's token", "The token keeps other pages and programs out of your world. In a terminal, run:");
}
