/** Downloads one large file whose size and hash are known: resumable, checked, and safe beside another process. */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, statSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import lockfile from "proper-lockfile";
import { DownloadError, messageOf } from "../errors.ts";

export interface Download {
  url: string;
  headers: Record<string, string>;
  size: number;
  /** In hexadecimal: the SHA-256 of the bytes, or their SHA-1 as a Git blob. */
  hash: string;
  signal?: AbortSignal;
  onProgress?: (done: number) => void;
}

const ATTEMPTS = 4;
const RETRY_MS = 200;
/** Long enough that a process which is busy for a while keeps its lock. */
const STALE_LOCK_MS = 30_000;

/** `path` appears whole and verified, or not at all. What an interrupted call fetched is kept for the next. */
export async function download(path: string, source: Download): Promise<void> {
  const partial = `${path}.dochop.incomplete`;
  await mkdir(dirname(path), { recursive: true });
  const release = await lock(partial, source.signal);
  try {
    if (existsSync(path)) return;
    await fill(partial, source);
    if ((await hashOf(partial, source)) !== source.hash) {
      await rm(partial);
      throw new DownloadError(`${source.url} arrived damaged: its hash is not ${source.hash}. Try again.`);
    }
    await rename(partial, path);
  } finally {
    await release();
  }
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
export function networkFailure(error: unknown): string {
  return messageOf(error instanceof Error ? (error.cause ?? error) : error);
}

async function lock(path: string, signal?: AbortSignal): Promise<() => Promise<void>> {
  for (;;) {
    try {
      return await lockfile.lock(path, { realpath: false, stale: STALE_LOCK_MS });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ELOCKED") throw error;
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
}

async function fill(partial: string, source: Download): Promise<void> {
  for (let attempt = 1; sizeOf(partial) < source.size; attempt++) {
    try {
      await append(partial, source);
    } catch (error) {
      source.signal?.throwIfAborted();
      if (attempt === ATTEMPTS) {
        throw new DownloadError(`Cannot download ${source.url}: ${networkFailure(error)}. Try again to resume.`);
      }
      await sleep(RETRY_MS * attempt, undefined, { signal: source.signal });
    }
  }
}

async function append(partial: string, { url, headers, size, signal, onProgress }: Download): Promise<void> {
  const start = sizeOf(partial);
  // On a redirect to another origin, fetch drops the authorization header.
  const response = await fetch(url, { headers: start ? { ...headers, range: `bytes=${start}-` } : headers, signal });
  if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);

  const resumed = response.status === 206;
  let done = resumed ? start : 0;
  async function* count(chunks: AsyncIterable<Uint8Array>) {
    for await (const chunk of chunks) {
      yield chunk;
      done += chunk.length;
      onProgress?.(done);
    }
  }
  await pipeline(count(response.body), createWriteStream(partial, { flags: resumed ? "a" : "w" }));
  if (done < size) throw new Error(`it ended after ${done} of ${size} bytes`);
}

async function hashOf(path: string, { hash, size, signal }: Download): Promise<string> {
  const digest = hash.length === 64 ? createHash("sha256") : createHash("sha1").update(`blob ${size}\0`);
  for await (const chunk of createReadStream(path, { signal, highWaterMark: 1 << 20 })) digest.update(chunk);
  return digest.digest("hex");
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
