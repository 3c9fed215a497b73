import type { Address } from "./client.js";

export interface NodeState { name: string; member: string; host: boolean; stopped: boolean; offline: boolean }
interface News { you?: string; place: number; ticket: string; address?: Address; nodes?: NodeState[]; guest_link?: string; problem?: string }

/** The line to the program that runs the demo's nodes. This tab's node runs as long as it lasts, and is the same after a reload. */
export class Seat {
  you = "";
  /** Which seat this is, from 0. */
  place = 0;
  nodes: NodeState[] = [];
  /** Where this tab's node is, unless it is stopped. */
  address: Address | undefined;
  /** What a phone opens, if the demo serves any. */
  guestLink: string | undefined;
  /** Why there is no seat, once there is none. */
  ended = "";
  readonly taken: Promise<void>;
  readonly #socket = new WebSocket(`ws://${location.host}/seat?ticket=${sessionStorage.getItem("ticket") ?? ""}`);

  constructor(onProblem: (text: string) => void) {
    this.taken = new Promise((resolve, reject) => {
      this.#socket.onmessage = ({ data }) => {
        const news = JSON.parse(data as string) as News;
        if (news.you) {
          [this.you, this.place, this.nodes, this.address] = [news.you, news.place, news.nodes ?? [], news.address];
          sessionStorage.setItem("ticket", news.ticket);
          this.guestLink = news.guest_link;
          resolve();
        } else if (this.you) {
          onProblem(news.problem ?? "");
        } else {
          this.ended = `No node for this tab: ${news.problem}.`;
        }
      };
      this.#socket.onclose = () => {
        this.ended ||= "The demo has ended. Run worldnode demo --play to start another.";
        reject(new Error(this.ended));
      };
    });
  }

  get own(): NodeState | undefined {
    return this.nodes.find(({ member }) => member === this.you);
  }

  locate(): Address {
    if (!this.address) {
      throw new Error("this tab's node is stopped");
    }
    return this.address;
  }

  order(what: "stop" | "start" | "offline" | "online", member = this.you): void {
    this.#socket.send(JSON.stringify({ do: what, member }));
  }
}
