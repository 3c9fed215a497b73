/** Tells listeners of events in order: one that a listener causes waits until every listener has had the one before. */
export class Emitter<Events> {
  readonly #listeners = new Map<keyof Events, Set<(event: never) => void>>();
  readonly #queue: [keyof Events, unknown][] = [];
  #holds = 0;

  on<E extends keyof Events>(name: E, listener: (event: Events[E]) => void): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    const own = (event: Events[E]) => listener(event); // so that one function can listen twice
    this.#listeners.set(name, listeners.add(own));
    return () => void listeners.delete(own);
  }

  heard(name: keyof Events): boolean {
    return Boolean(this.#listeners.get(name)?.size);
  }

  emit<E extends keyof Events>(name: E, event: Events[E]): void {
    this.#queue.push([name, event]);
    this.#drain();
  }

  /** Keeps events back until the function that it returns is called. */
  hold(): () => void {
    this.#holds++;
    return () => {
      this.#holds--;
      this.#drain();
    };
  }

  #drain(): void {
    if (this.#holds > 0) {
      return;
    }
    this.#holds++;
    for (const [name, event] of this.#queue) {
      const listeners = this.#listeners.get(name);
      for (const listener of [...(listeners ?? [])]) {
        try {
          if (listeners?.has(listener)) {
            listener(event as never);
          }
        } catch (error) {
          // The error is the program's own, and is reported as uncaught once the client's state is whole.
          queueMicrotask(() => { throw error; });
        }
      }
    }
    this.#queue.length = 0;
    this.#holds--;
  }
}
