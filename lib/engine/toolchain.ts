/** Finds what the build needs: libtorch and, for a GPU, the nvcc that suits it. docs/gpu.md has the rules. */
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { EngineError } from "../errors.ts";
import { type Driver, findDriver, leastCapability, leastDriverFor } from "./driver.ts";
import { installWheels } from "./wheels.ts";

const pinned = { torch: "2.16.0", cuda: "13.2" };
const [oldestMinor, newestMinor] = [11, 16];
const cpuIndex = "https://download.pytorch.org/whl/cpu";
const orCpu = "To build for the CPU alone, set DOCHOP_CUDA=OFF.";

export interface Toolchain {
  /** The folder that holds `include/` and `lib/`. */
  libtorch: string;
  nvcc?: string;
}

export function findToolchain(): Toolchain {
  const { DOCHOP_CUDA: forced, LIBTORCH: named } = process.env;
  if (forced && !["ON", "OFF"].includes(forced)) throw new EngineError(`DOCHOP_CUDA must be ON or OFF, not ${forced}.`);
  if (named && !isSupported(named))
    throw new EngineError(`LIBTORCH is ${named}, which does not hold libtorch 2.${oldestMinor} to 2.${newestMinor}.`);
  const given = named ? resolve(named) : undefined;
  const driver = findDriver();
  const forGpu = forced ? forced === "ON" : (driver?.capability ?? 0) >= leastCapability;
  if (!forGpu) return { libtorch: given ?? pythonTorch() ?? pinnedForCpu() };

  const libtorch =
    given ?? [pythonTorch()].find((folder) => folder && suitsGpu(folder, driver)) ?? pinnedForGpu(driver);
  const cuda = cudaOf(libtorch);
  if (!cuda) throw new EngineError(`${libtorch} is a CPU build of libtorch, and a GPU needs a CUDA build. ${orCpu}`);
  requireDriver(cuda, driver);
  return { libtorch, nvcc: installedNvcc(cuda) ?? nvccWheel(cuda) };
}

function isSupported(folder: string): boolean {
  const header = join(folder, "include/torch/headeronly/version.h");
  if (!existsSync(header) || !existsSync(join(folder, "lib/libtorch_cpu.so"))) return false;
  const minor = Number(/TORCH_VERSION\s+\\?\s*"2\.(\d+)/.exec(readFileSync(header, "utf8"))?.[1]);
  return minor >= oldestMinor && minor <= newestMinor;
}

/** Such as "13.0". A wheel names it in version.py, and an archive in build-version, both as `+cu130`. */
function cudaOf(libtorch: string): string | undefined {
  const file = ["version.py", "build-version"].map((name) => join(libtorch, name)).find(existsSync);
  const found = /^cuda\b.*'(\d+)\.(\d)|\+cu(\d+)(\d)\b/m.exec(file ? readFileSync(file, "utf8") : "");
  return found ? `${found[1] ?? found[3]}.${found[2] ?? found[4]}` : undefined;
}

function pythonTorch(): string | undefined {
  const script = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])";
  const folder = spawnSync("python3", ["-c", script], { encoding: "utf8" }).stdout?.trim();
  return folder && isSupported(folder) ? folder : undefined;
}

/** One for which there is no nvcc is passed over, unless the driver is too old for the pinned wheel. */
function suitsGpu(libtorch: string, driver?: Driver): boolean {
  const cuda = cudaOf(libtorch);
  if (!cuda || !runsOn(cuda, driver)) return false;
  return hasNvccWheel(cuda) || installedNvcc(cuda) !== undefined || !runsOn(pinned.cuda, driver);
}

/** The CPU build is gigabytes smaller, and needs no other package. */
function pinnedForCpu(): string {
  const cpuBuild = ["--no-deps", `torch==${pinned.torch}+cpu`];
  const attempts = [cpuBuild, [...cpuBuild, "--index-url", cpuIndex], [`torch==${pinned.torch}`]];
  return join(installWheels(`torch-${pinned.torch}-cpu`, attempts, "set LIBTORCH to a copy"), "torch");
}

/** `===` keeps pip from preferring a `+cpu` build that it can also see. */
function pinnedForGpu(driver?: Driver): string {
  requireDriver(pinned.cuda, driver);
  return join(
    installWheels(`torch-${pinned.torch}-cuda`, [[`torch===${pinned.torch}`]], "set LIBTORCH to a copy"),
    "torch",
  );
}

function runsOn(cuda: string, driver?: Driver): boolean {
  return !driver || driver.version >= leastDriverFor(cuda);
}

function requireDriver(cuda: string, driver?: Driver): void {
  if (runsOn(cuda, driver)) return;
  throw new EngineError(
    `libtorch for CUDA ${cuda} needs NVIDIA's driver ${leastDriverFor(cuda)} or later, not ${driver?.version}. ` +
      `Update the driver, or install a torch for CUDA 12 and that toolkit's nvcc. ${orCpu}`,
  );
}

/** One that is newer than libtorch's CUDA may call what that runtime lacks. */
function installedNvcc(cuda: string): string | undefined {
  const [major, minor = 0] = cuda.split(".").map(Number);
  const onPath = (process.env.PATH ?? "").split(":").map((folder) => resolve(folder, "nvcc"));
  return [process.env.CUDACXX ?? "", ...onPath].filter(existsSync).find((nvcc) => {
    const release = /release (\d+)\.(\d+)/.exec(spawnSync(nvcc, ["--version"], { encoding: "utf8" }).stdout ?? "");
    return Number(release?.[1]) === major && Number(release?.[2]) <= minor;
  });
}

/** CUDA 12's wheel holds only the assembler. */
function hasNvccWheel(cuda: string): boolean {
  return Number.parseInt(cuda, 10) >= 13;
}

function nvccWheel(cuda: string): string {
  const remedy = `install the CUDA ${cuda} toolkit, and put its nvcc on the PATH`;
  if (!hasNvccWheel(cuda))
    throw new EngineError(`NVIDIA publishes no nvcc wheel for CUDA ${cuda}: ${remedy}. ${orCpu}`);
  const folder = installWheels(`nvcc-${cuda}`, [[`cuda-toolkit[nvcc,cccl]==${cuda}.*`]], remedy);
  return join(folder, `nvidia/cu${Number.parseInt(cuda, 10)}/bin/nvcc`);
}
