/** Where this process stands among those of a run, from the variables that torchrun sets. */
import { availableParallelism } from "node:os";
import { z } from "zod";
import { chooseDevice } from "../engine/device.ts";
import type { Place } from "../engine/native.ts";
import { InputError } from "../errors.ts";
import { parse } from "../validate.ts";

const whole = z.coerce.number().int().min(0);
const Variables = z.object({
  WORLD_SIZE: whole,
  RANK: whole,
  LOCAL_RANK: whole,
  LOCAL_WORLD_SIZE: whole.min(1).default(1),
  MASTER_ADDR: z.string().default(""),
  MASTER_PORT: whole.max(65_535).default(0),
  TORCHELASTIC_USE_AGENT_STORE: z.string().optional(),
  TORCHELASTIC_RESTART_COUNT: z.string().default("0"),
  GLOO_SOCKET_IFNAME: z.string().optional(),
  /** Set by `--gpus`, in place of a host and port. */
  DOCHOP_RENDEZVOUS_FILE: z.string().default(""),
});

export function isOneOfSeveral(): boolean {
  return Number(process.env.WORLD_SIZE) > 1;
}

/** Must come before the engine's first use, which fixes its number of threads. */
export function findPlace(wanted?: string): Place & { localSize: number } {
  const env = parse(Variables, process.env, "The environment");
  const { RANK: rank, WORLD_SIZE: size, MASTER_ADDR: host, DOCHOP_RENDEZVOUS_FILE: file } = env;
  if (rank >= size) throw new InputError(`RANK is ${rank}, but WORLD_SIZE is only ${size}.`);
  if (!file && !(host && env.MASTER_PORT))
    throw new InputError("With WORLD_SIZE above 1, set MASTER_ADDR and MASTER_PORT.");
  if (wanted?.includes(":"))
    throw new InputError(`Each process takes the GPU of its LOCAL_RANK, so none can be given ${wanted}.`);

  // torchrun sets 1 where the user set nothing.
  if ((process.env.OMP_NUM_THREADS ?? "1") === "1")
    process.env.OMP_NUM_THREADS = String(Math.max(1, Math.floor(availableParallelism() / env.LOCAL_WORLD_SIZE)));
  // c10d trusts whoever connects, so a run on one machine stays off the network.
  const isLocal = env.LOCAL_WORLD_SIZE === size;
  if (isLocal) process.env.NCCL_SOCKET_IFNAME ??= "lo";
  return {
    rank,
    size,
    file,
    host,
    port: env.MASTER_PORT,
    attempt: env.TORCHELASTIC_RESTART_COUNT,
    hostsStore: rank === 0 && env.TORCHELASTIC_USE_AGENT_STORE !== "True",
    interface: env.GLOO_SOCKET_IFNAME?.split(",")[0] ?? (isLocal ? "lo" : ""),
    device: chooseDevice(wanted) === "cpu" ? "cpu" : chooseDevice(`cuda:${env.LOCAL_RANK}`),
    localSize: env.LOCAL_WORLD_SIZE,
  };
}
