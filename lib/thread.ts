/** Runs a module's blocking functions on a thread of their own, which starts on first use and never keeps the process alive. */
import { parentPort, Worker } from "node:worker_threads";
import { expose, type Remote, wrap } from "comlink";
import nodeEndpoint from "comlink/dist/umd/node-adapter.js";
import { DownloadError, InputError, messageOf } from "./errors.ts";

// Its types describe an ES module, but the file is CommonJS.
const endpointOf = nodeEndpoint as unknown as typeof nodeEndpoint.default;

/** For the thread's own module. */
export function serve(api: object): void {
  if (parentPort) expose(api, endpointOf(parentPort));
}

/** Holds the process open only while the thread has work, and fails that work if the thread dies. */
export class Busy {
  readonly #waiting = new Set<(error: unknown) => void>();
  #failure: unknown;

  constructor(private readonly worker: Worker) {
    worker.unref();
    worker.once("error", (error) => {
      this.#failure = error;
      for (const reject of this.#waiting) reject(error);
    });
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    if (this.#failure) throw this.#failure;
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    try {
      this.worker.ref();
      this.#waiting.add(reject);
      work().then(resolve, reject);
      return await promise;
    } finally {
      this.#waiting.delete(reject);
      if (this.#waiting.size === 0) this.worker.unref();
    }
  }
}

/** `module` is a path within `dist`. */
export function thread<Api>(module: string): <T>(work: (api: Remote<Api>) => Promise<T>) => Promise<T> {
  let started: { api: Remote<Api>; busy: Busy } | undefined;
  return async (work) => {
    if (!started) {
      const worker = new Worker(new URL(`../dist/${module}`, import.meta.url), { execArgv: [] });
      started = { api: wrap<Api>(endpointOf(worker)), busy: new Busy(worker) };
    }
    const { api, busy } = started;
    try {
      return await busy.during(() => work(api));
    } catch (error) {
      // An error keeps its name between threads, but not its class.
      const Kind = [InputError, DownloadError].find(({ name }) => name === (error as Error).name);
      throw Kind ? new Kind(messageOf(error)) : error;
    }
  };
}
