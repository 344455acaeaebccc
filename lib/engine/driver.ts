/** NVIDIA's driver and cards, as nvidia-smi sees them. This needs no libtorch, so the build can ask too. */
import { spawnSync } from "node:child_process";

/** Ampere's, the first with bf16. */
export const leastCapability = 80;

export interface Driver {
  /** The major version, such as 580. */
  version: number;
  /** Of the best card: 89 for an RTX 4090. */
  capability: number;
}

export function findDriver(): Driver | undefined {
  const query = ["--query-gpu=driver_version,compute_cap", "--format=csv,noheader"];
  const { status, stdout } = spawnSync("nvidia-smi", query, { encoding: "utf8" });
  const cards = status === 0 ? [...stdout.matchAll(/^(\d+)[\d.]*, (\d+)\.(\d)/gm)] : [];
  if (!cards[0]) return undefined;
  return { version: Number(cards[0][1]), capability: Math.max(...cards.map((card) => Number(`${card[2]}${card[3]}`))) };
}

/** From NVIDIA's table of minor version compatibility. */
export function leastDriverFor(cuda: string): number {
  return Number.parseInt(cuda, 10) >= 13 ? 580 : 525;
}
