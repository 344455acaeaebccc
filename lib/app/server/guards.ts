/** Who may use the server, and how much of it. */
import { timingSafeEqual } from "node:crypto";
import { finished } from "node:stream/promises";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import pLimit from "p-limit";
import { digest } from "../../journal.ts";
import { type Environment, Refusal } from "./route.ts";

type Guard = MiddlewareHandler<Environment>;

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/**
 * Another site's page can send requests here, and names itself in Origin. It can also point its own name at loopback,
 * which shows in Host. With a token that does no harm, so the server may then go by any name.
 */
export function checkOrigin({ anyHost }: { anyHost: boolean }): Guard {
  return async ({ req }, next) => {
    const [host = "", origin] = [req.header("host")?.toLowerCase(), req.header("origin")];
    if (!anyHost && !isLoopback(host.replace(/:\d+$/, "")))
      throw new Refusal(403, "Without a token, this server answers only as localhost or a loopback address.");
    if (origin !== undefined && origin.replace(/^https?:\/\//, "") !== host)
      throw new Refusal(403, "Pages of other origins may not use this server.");
    await next();
  };
}

export function checkToken(token: string): Guard {
  const expected = Buffer.from(digest(token));
  return async (context, next) => {
    const given = /^bearer +(.*)/i.exec(context.req.header("authorization") ?? "")?.[1] ?? "";
    if (timingSafeEqual(Buffer.from(digest(given)), expected)) return next();
    context.header("WWW-Authenticate", "Bearer");
    throw new Refusal(401, "This server needs its token, as `Authorization: Bearer TOKEN`.");
  };
}

/** A request's body is read only in its turn, so those that wait take no memory. A turn lasts until the reply has ended. */
export function queueUp({ concurrency, queue }: { concurrency: number; queue: number }): Guard {
  const inTurn = pLimit(concurrency);
  let present = 0;
  return async (context, next) => {
    if (present >= concurrency + queue) {
      context.header("Retry-After", "1");
      throw new Refusal(429, "The server's queue is full. Try again later.");
    }
    present++;
    const left = new AbortController();
    const ended = finished(context.env.outgoing)
      .catch(() => left.abort(new Refusal(400, "The client left.")))
      .finally(() => present--);
    context.set("signal", left.signal);
    await new Promise<void>((start) => inTurn(() => Promise.all([start(), ended])));
    left.signal.throwIfAborted();
    await next();
  };
}

export function limitBody(megabytes: number): Guard {
  return bodyLimit({
    maxSize: megabytes * 1e6,
    onError() {
      throw new Refusal(413, `A request may have at most ${megabytes} MB.`);
    },
  });
}
