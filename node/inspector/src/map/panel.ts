// The map's panel: where it looks, the focus that it streams around, and its legend.
import { Surface } from "../canvas.js";
import type { Focus, XYZ } from "../client.js";
import { byId, perFrame, setText } from "../dom.js";
import { quietly, type Session } from "../session.js";
import { count, plain, roundUp } from "../text.js";
import { onTheme } from "../theme.js";
import { Actors } from "./actors.js";
import { Camera } from "./camera.js";
import { bindControls } from "./controls.js";
import { drawGround } from "./ground.js";
import { drawMarkers, markerAt, type Marker } from "./markers.js";
import { Terrain } from "./terrain.js";

/** The radii of the focus while no game has one. */
const ownRadii = { near: 1, far: 3 };
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export class MapPanel {
  #groundStale = true;
  readonly #redraw = perFrame(() => this.#draw());
  readonly #redrawAll = () => {
    this.#groundStale = true;
    this.#redraw();
  };
  readonly #ground = new Surface(byId("ground"), this.#redrawAll);
  readonly #top = new Surface(byId("actors"), this.#redraw);
  readonly #camera = new Camera(this.#ground);
  readonly #terrain: Terrain;
  readonly #actors: Actors;
  #markers: Marker[] = [];
  #pointer?: [number, number];
  /** The camera goes with the game's focus, or else stays at the spawn, until the user pans. Likewise its scale. */
  #panned = false;
  #zoomed = false;
  /** Where the camera is gliding to. */
  #goal?: XYZ;
  /** Whether this map's keys have come, and with them its manifest. */
  #loaded = false;
  /** The focus that the node has, to the chunk. */
  #sent = "";

  constructor(readonly session: Session) {
    const { world } = session;
    this.#terrain = new Terrain(world, this.#redrawAll);
    this.#actors = new Actors(session, this.#redraw);
    const unload = () => {
      this.#sent = "";
      this.#terrain.unload();
      this.#actors.unload();
    };
    session.on(["place"], () => {
      this.#loaded = this.#panned = this.#zoomed = false;
      unload();
    });
    world.on("connection", ({ state }) => state === "open" && unload());
    world.on("change", ({ snapshot }) => {
      if (snapshot && !this.#loaded) {
        this.#loaded = session.map !== "";
        [this.#camera.x, , this.#camera.z] = this.#home;
        this.#goal = undefined;
        this.#redrawAll();
      }
    });
    session.on(["views", "names", "select"], this.#redraw);
    onTheme(() => {
      this.#terrain.loaded.forEach((chunk) => (chunk.picture = undefined));
      this.#redrawAll();
    });
    bindControls(byId("world"), {
      pan: (right, down) => {
        [this.#panned, this.#zoomed, this.#goal] = [true, true, undefined];
        this.#camera.pan(right, down);
        this.#redrawAll();
      },
      zoom: (factor, at) => {
        [this.#panned, this.#zoomed, this.#goal] = [this.#panned || !!at, true, undefined];
        this.#camera.zoom(factor, at?.[0], at?.[1]);
        this.#redrawAll();
      },
      recentre: () => {
        [this.#panned, this.#zoomed, this.#goal] = [false, false, this.#home];
        this.#redraw();
      },
      point: (at) => {
        this.#pointer = at;
        this.#redraw();
      },
      click: () => this.#pointed && session.select(this.#pointed.actor.key),
    });
  }

  get #home(): XYZ {
    return (this.session.game?.focus?.position.map(Number) as XYZ | undefined) ?? this.#terrain.manifest.spawn ?? [0, 0, 0];
  }

  get #focus(): Focus & { position: XYZ } {
    const game = this.session.game?.focus;
    return game ? { ...game, position: this.#home } : { ...ownRadii, position: [this.#camera.x, this.#home[1], this.#camera.z] };
  }

  get #pointed(): Marker | undefined {
    return this.#pointer && markerAt(this.#markers, this.#pointer);
  }

  /** Fits the far window, or the whole map if that is smaller, and keeps home near the middle. */
  #aim(): void {
    const camera = this.#camera;
    const { size, bounds } = this.#terrain.manifest;
    const shorter = Math.min(this.#ground.width, this.#ground.height);
    if (!this.#zoomed && shorter > 0) {
      const whole = bounds ? 1.5 * Math.max(8, bounds.max[0] - bounds.min[0], bounds.max[2] - bounds.min[2]) : Infinity;
      const factor = shorter / Math.min(whole, (2 * Math.min(this.#focus.far, 8) + 2.5) * size) / camera.scale;
      if (Math.abs(factor - 1) > 0.001) {
        camera.zoom(factor);
        this.#groundStale = true;
      }
    }
    const pixelsTo = ([x, , z]: XYZ) => Math.hypot(x - camera.x, z - camera.z) * camera.scale;
    if (!this.#panned && pixelsTo(this.#home) > (this.session.game?.focus ? shorter / 6 : 1)) {
      this.#goal = this.#home;
    }
    if (this.#goal) {
      const share = reducedMotion.matches || pixelsTo(this.#goal) < 1 || pixelsTo(this.#goal) > shorter ? 1 : 0.2;
      camera.x += (this.#goal[0] - camera.x) * share;
      camera.z += (this.#goal[2] - camera.z) * share;
      this.#goal = share < 1 ? this.#goal : undefined;
      this.#redrawAll();
    }
  }

  #stream(): void {
    const focus = this.#focus;
    const wanted = JSON.stringify({ ...focus, position: focus.position.map((metres) => Math.floor(metres / this.#terrain.manifest.size)) });
    if (this.#loaded && wanted !== this.#sent) {
      this.#sent = wanted;
      void quietly(this.session.world.call("stream.focus", focus));
    }
  }

  #draw(): void {
    this.#aim();
    this.#stream();
    if (this.#groundStale) {
      this.#groundStale = false;
      if (!drawGround(this.#ground.begin(), this.#camera, this.#terrain)) {
        this.#redrawAll();
      }
      this.#describeGround();
    }
    const { position } = this.#focus;
    this.#markers = drawMarkers(this.#top.begin(), this.#camera, this.#actors, this.session, position);
    showCounts({ ...this.#actors.tiers, players: this.#actors.players.size });
    const whose = this.session.game?.focus ? "the game's focus" : "the view's centre";
    setText(byId("focus"), this.#loaded ? `${position.map(Math.round).join(", ")} · ${whose}` : "");
    this.#describePointer();
  }

  #describeGround(): void {
    const { loaded, failed, written } = this.#terrain;
    const counts = { near: 0, far: 0, shapes: 0, hollow: 0, written: written.size, failed: failed.size };
    for (const { tier, shapes } of loaded.values()) {
      counts[tier]++;
      counts.shapes += shapes?.count ?? 0;
      counts.hollow += Number(shapes?.count === 0);
    }
    showCounts(counts);
    byId("count-hollow").parentElement!.hidden = counts.hollow === 0;
    byId("count-failed").parentElement!.hidden = failed.size === 0;
    byId("count-failed").parentElement!.title = plain(failed.values().next().value?.message ?? "", 400);
    byId("no-map").hidden = !this.#loaded || written.size > 0;
    const metres = roundUp(50 / this.#camera.scale);
    setText(byId("scale"), `${count(metres)} m`);
    byId("scale").style.width = `${metres * this.#camera.scale}px`;
  }

  #describePointer(): void {
    const actor = this.#pointed?.actor;
    byId("pointer").hidden = !this.#pointer;
    byId("world").classList.toggle("over", !!actor);
    if (actor) {
      setText(byId("pointer"), `${actor.kind} · ${this.session.roster.spell(actor.key)}`);
    } else if (this.#pointer) {
      const [x, z] = this.#camera.ground(...this.#pointer);
      const chunk = [x, z].map((metres) => Math.floor(metres / this.#terrain.manifest.size));
      setText(byId("pointer"), `x ${x.toFixed(1)}  z ${z.toFixed(1)} · chunk ${chunk.join(":y:")}`);
    }
  }
}

function showCounts(counts: Record<string, number>): void {
  Object.entries(counts).forEach(([name, n]) => setText(byId(`count-${name}`), count(n)));
}
