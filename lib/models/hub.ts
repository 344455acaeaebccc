/** Fetches a Hugging Face model's files, one at a time, into the cache that the Python libraries use too. */
import { existsSync, readFileSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { z } from "zod";
import { DownloadError, InputError } from "../errors.ts";
import { parse } from "../validate.ts";
import { writeWhole } from "../write-whole.ts";
import { download, networkFailure } from "./download.ts";
import type { ModelFiles } from "./files.ts";

export interface HubOptions {
  /** A branch, tag or commit; `main` by default. */
  revision?: string;
  signal?: AbortSignal;
  /** In bytes. Files that are already cached are not reported. */
  onProgress?: (progress: { file: string; done: number; total: number }) => void;
}

const COMMIT = /^[0-9a-f]{40}$/;
/** Names that go into both a URL and a cache path. No part starts with a dot, so none climbs out. */
export const HUB_PATH = /^\w[\w.-]*(\/\w[\w.-]*)*$/;
/** How long a cached model waits to hear of a newer commit. */
const REFRESH_MS = 3000;
const MAX_REDIRECTS = 5;

const RemoteFile = z.object({
  commit: z.string().regex(COMMIT),
  hash: z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/),
  size: z.string().regex(/^\d+$/).transform(Number),
});
type RemoteFile = z.infer<typeof RemoteFile>;

export async function openHub(id: string, options: HubOptions = {}): Promise<ModelFiles> {
  const hub = new HubModel(id, options);
  const commit = await hub.commitOf(options.revision ?? "main");
  return {
    id,
    revision: commit,
    folder: hub.snapshot(commit),
    find: (file) => hub.fetchFile(commit, file),
    missing: (file) => hub.missing(file),
  };
}

class HubModel {
  readonly #id: string;
  readonly #options: HubOptions;
  readonly #settings = readSettings();
  readonly #root: string;
  /** Why the hub is out of reach. Once it is, only the cache answers. */
  #offline = this.#settings.offline ? "HF_HUB_OFFLINE is set" : undefined;

  constructor(id: string, options: HubOptions) {
    this.#id = id;
    this.#options = options;
    this.#root = join(this.#settings.cache, `models--${id.replace("/", "--")}`);
  }

  snapshot(commit: string): string {
    return join(this.#root, "snapshots", commit);
  }

  async commitOf(revision: string): Promise<string> {
    if (COMMIT.test(revision)) return revision;
    if (!HUB_PATH.test(revision)) throw new InputError(`"${revision}" is not the name of a branch, tag or commit.`);

    const ref = join(this.#root, "refs", revision);
    const cached = readLine(ref);
    const remote = await this.#describe(revision, "config.json", cached ? REFRESH_MS : undefined);
    if (this.#offline && cached) return cached;
    if (!remote) throw this.missing("config.json");
    if (remote.commit !== cached) await write(ref, remote.commit);
    return remote.commit;
  }

  async fetchFile(commit: string, file: string): Promise<string | undefined> {
    const path = join(this.snapshot(commit), file);
    const absence = join(this.#root, ".no_exist", commit, file);
    if (existsSync(path)) return path;
    if (existsSync(absence)) return undefined;

    const remote = await this.#describe(commit, file);
    if (!remote) {
      // Only a commit known to exist can be known to lack a file: the hub also answers 404 for the whole model.
      if (!this.#offline && existsSync(this.snapshot(commit))) await write(absence, "");
      return undefined;
    }

    const { signal, onProgress } = this.#options;
    const url = this.#url(commit, file);
    const blob = join(this.#root, "blobs", remote.hash);
    await download(blob, {
      ...remote,
      url: url.href,
      headers: this.#headers(url),
      signal,
      onProgress: (done) => onProgress?.({ file, done, total: remote.size }),
    });
    await link(blob, path);
    return path;
  }

  missing(file: string): DownloadError {
    const revision = this.#options.revision ?? "main";
    return new DownloadError(
      this.#offline
        ? `${this.#id}: ${file} is not in the cache at ${this.#settings.cache}, and ${this.#offline}.`
        : `${this.#id}: the hub has no ${file} at revision ${revision} (HTTP 404). Check the name and revision.`,
    );
  }

  /** Undefined if the hub has no such file, or is out of reach. */
  async #describe(revision: string, file: string, timeout?: number): Promise<RemoteFile | undefined> {
    if (this.#offline) return undefined;
    const url = this.#url(revision, file);
    const response = await this.#head(url, timeout).catch((error: unknown) => {
      this.#options.signal?.throwIfAborted();
      this.#offline = `${url.origin} is out of reach (${networkFailure(error)})`;
    });
    if (!response || response.status === 404) return undefined;

    const { status, headers } = response;
    if (status >= 400) {
      throw new DownloadError(
        `${this.#id}: the hub refused ${file} (HTTP ${status}). Check the name. ` +
          "If the model is private or gated, accept its terms and set HF_TOKEN.",
      );
    }
    const described = {
      commit: headers.get("x-repo-commit") ?? revision,
      hash: (headers.get("x-linked-etag") ?? headers.get("etag"))?.replace(/^W\/|"/g, ""),
      size: headers.get("x-linked-size") ?? headers.get("content-length"),
    };
    return parse(RemoteFile, described, `${url} did not answer as a hub does`, DownloadError);
  }

  /** Follows redirects, except the one to a large file's storage, whose own headers describe the file. */
  async #head(start: URL, timeout?: number): Promise<Response> {
    const signals = [this.#options.signal, timeout === undefined ? undefined : AbortSignal.timeout(timeout)];
    const signal = AbortSignal.any(signals.filter((each) => each !== undefined));
    for (let url = start, hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await fetch(url, { method: "HEAD", headers: this.#headers(url), redirect: "manual", signal });
      if (response.status === 429 || response.status >= 500) throw new Error(`HTTP ${response.status}`);
      const location = response.headers.get("location");
      if (!location || response.headers.has("x-linked-size")) return response;
      url = new URL(location, url);
    }
    throw new Error("too many redirects");
  }

  #url(revision: string, file: string): URL {
    return new URL(`${this.#settings.endpoint}/${this.#id}/resolve/${encodeURIComponent(revision)}/${file}`);
  }

  #headers(url: URL): Record<string, string> {
    const { endpoint, token } = this.#settings;
    const trusted = token && url.origin === new URL(endpoint).origin;
    // Sizes and ranges count stored bytes, so the transfer must not be compressed.
    return { "accept-encoding": "identity", ...(trusted && { authorization: `Bearer ${token}` }) };
  }
}

function readSettings() {
  const { env } = process;
  const home = env.HF_HOME || join(env.XDG_CACHE_HOME || "~/.cache", "huggingface");
  const expand = (path: string) => resolve(path.replace(/^~(?=\/|$)/, homedir()));
  const endpoint = (env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  return {
    endpoint: parse(z.url({ protocol: /^https?$/ }), endpoint, "HF_ENDPOINT"),
    cache: expand(env.HF_HUB_CACHE || join(home, "hub")),
    token: env.HF_TOKEN?.trim() || readLine(expand(env.HF_TOKEN_PATH || join(home, "token"))),
    offline: /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? ""),
  };
}

function readLine(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;
}

async function write(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeWhole(path, text);
}

async function link(blob: string, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await symlink(relative(dirname(path), blob), path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error; // Another process made the same link.
  });
}
