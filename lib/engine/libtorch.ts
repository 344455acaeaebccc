/** Finds libtorch for the build: `LIBTORCH`, then the torch that python3 has, then a pinned wheel in the user's cache. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { cacheFolder } from "../cache.ts";
import { EngineError } from "../errors.ts";

const pinned = "2.13.0";
const [oldestMinor, newestMinor] = [11, 14];
const cpuIndex = "https://download.pytorch.org/whl/cpu";

/** The folder that holds `include/` and `lib/`. */
export function findLibtorch(log: (message: string) => void): string {
  const named = process.env.LIBTORCH;
  if (!named) return pythonTorch() ?? pinnedWheel(log);
  if (isSupported(named)) return resolve(named);
  throw new EngineError(`LIBTORCH is ${named}, which does not hold libtorch 2.${oldestMinor} to 2.${newestMinor}.`);
}

function isSupported(folder: string): boolean {
  const header = join(folder, "include/torch/headeronly/version.h");
  if (!existsSync(header) || !existsSync(join(folder, "lib/libtorch_cpu.so"))) return false;
  const minor = Number(/TORCH_VERSION\s+\\?\s*"2\.(\d+)/.exec(readFileSync(header, "utf8"))?.[1]);
  return minor >= oldestMinor && minor <= newestMinor;
}

function pythonTorch(): string | undefined {
  const script = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])";
  const folder = spawnSync("python3", ["-c", script], { encoding: "utf8" }).stdout?.trim();
  return folder && isSupported(folder) ? folder : undefined;
}

function pinnedWheel(log: (message: string) => void): string {
  const hasDriver = spawnSync("nvidia-smi", ["-L"]).status === 0;
  const folder = cacheFolder(`torch-${pinned}-${hasDriver ? "cuda" : "cpu"}`);
  if (!existsSync(folder)) {
    log(`Installing libtorch ${pinned} into ${folder}, once.`);
    mkdirSync(cacheFolder(), { recursive: true });
    // Moved into place whole, so that an interrupted install is never mistaken for a finished one.
    const partial = mkdtempSync(`${folder}.partial-`);
    try {
      installWheel(partial, hasDriver);
      if (!existsSync(folder)) renameSync(partial, folder);
    } finally {
      rmSync(partial, { recursive: true, force: true });
    }
  }
  return join(folder, "torch");
}

/** The CPU build is gigabytes smaller, and needs no other package. The CUDA build needs NVIDIA's. */
function installWheel(target: string, hasDriver: boolean): void {
  const cpuBuild = ["--no-deps", `torch==${pinned}+cpu`];
  const attempts = [...(hasDriver ? [] : [cpuBuild, [...cpuBuild, "--index-url", cpuIndex]]), [`torch==${pinned}`]];
  let complaint = "";
  for (const attempt of attempts) {
    try {
      execFileSync("python3", ["-m", "pip", "install", "--quiet", "--no-compile", "--target", target, ...attempt], {
        stdio: "pipe",
      });
      return;
    } catch (error) {
      complaint = String(error);
    }
  }
  throw new EngineError(`Cannot install libtorch. Install python3 with pip, or set LIBTORCH to a copy.\n${complaint}`);
}
