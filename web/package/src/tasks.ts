// Runs calls in time slices, between which they wait for promises and the event loop has its turn.

import type { Bridge } from "./bridge.js";

const SLICE_MILLISECONDS = 8;

/** Unlike a timer, a message is not held back when it is nested or the page is hidden. */
function nextTurn(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(undefined);
  });
}

export class Tasks {
  /** What cancels each call that has not ended. */
  readonly #running = new Set<(reason: unknown) => void>();

  constructor(private readonly bridge: Bridge) {}

  run(callee: unknown, args: unknown[], signal?: AbortSignal): Promise<unknown[]> {
    const { bridge } = this;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const task = bridge.use((runtime) => runtime.start(callee, args, SLICE_MILLISECONDS));
      const end = () => {
        if (!this.#running.delete(cancel)) return;
        signal?.removeEventListener("abort", abort);
        bridge.use(() => task.free());
      };
      const cancel = (reason: unknown) => {
        reject(reason);
        end();
      };
      // The script itself may be what aborts the signal, and a task cannot be freed while it runs.
      const abort = () => queueMicrotask(() => cancel(signal?.reason));
      const drive = async () => {
        let turnStarted = performance.now();
        while (this.#running.has(cancel)) {
          bridge.awaited = undefined;
          const results = bridge.use(() => task.poll());
          if (results) return resolve(results);
          await bridge.awaited;
          // Promises that have already settled would otherwise keep the event loop waiting for ever.
          if (performance.now() - turnStarted >= SLICE_MILLISECONDS) {
            await nextTurn();
            turnStarted = performance.now();
          }
        }
      };
      this.#running.add(cancel);
      signal?.addEventListener("abort", abort);
      // Starting later keeps one poll from running inside another.
      queueMicrotask(() => drive().catch(reject).finally(end));
    });
  }

  cancelAll(reason: unknown): void {
    for (const cancel of this.#running) cancel(reason);
  }
}
