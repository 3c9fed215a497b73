// A Colyseus server with rooms of 8, in each of the two ways in which a game would pass positions on.
// It prints its port as a line of JSON, and ends with its stdin.
import { Room, Server } from "@colyseus/core";
import { schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

/** The one type of message. A number is shorter to send and quicker to read than a name. */
const move = 0;

const State = schema({ positions: t.map("string") }, "State");

/** Keeps each player's position in the room's state, and sends everyone what has changed once in each frame. */
class StateRoom extends Room {
  maxClients = 8;
  patchRate = 1000 / 30;
  state = new State();

  onCreate() {
    this.onMessage(move, (client, position) => this.state.positions.set(client.sessionId, position));
  }
}

/** Keeps nothing, and passes each position to the others at once. */
class BroadcastRoom extends Room {
  maxClients = 8;

  onCreate() {
    this.onMessage(move, (client, position) => this.broadcast(move, [client.sessionId, position], { except: client }));
  }
}

const transport = new WebSocketTransport();
const server = new Server({ transport, greet: false, gracefullyShutdown: false });
server.define("state", StateRoom);
server.define("broadcast", BroadcastRoom);
await server.listen(0, "127.0.0.1");
console.log(transport.server.address().port);
process.stdin.on("end", () => process.exit()).resume();
