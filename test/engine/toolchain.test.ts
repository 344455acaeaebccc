/** What the build picks, and what it says is missing, on machines made of small scripts. */
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { chooseDevice, describeMachine } from "../../lib/engine/device.ts";
import { findToolchain } from "../../lib/engine/toolchain.ts";
import { temporaryFolder } from "../models/helpers.ts";

afterEach(() => vi.unstubAllEnvs());

/** Its pip installs nothing but the name of what it was asked for. */
function machine({ driver, nvcc, pythonTorch, libtorch, env = {} }) {
  const root = temporaryFolder();
  const write = (name, text) => {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text, { mode: 0o755 });
  };
  const torch = (name, cuda) => {
    write(`${name}/include/torch/headeronly/version.h`, '#define TORCH_VERSION \\\n  "2.16.0"');
    write(`${name}/lib/libtorch_cpu.so`, "");
    write(`${name}/version.py`, `cuda: Optional[str] = ${cuda === "cpu" ? "None" : `'${cuda}'`}\n`);
    return join(root, name);
  };
  torch("cache/dochop/torch-2.16.0-cpu/torch", "cpu");
  torch("cache/dochop/torch-2.16.0-cuda/torch", "13.2");
  const imported = pythonTorch ? torch("python-torch", pythonTorch) : "";
  write("bin/python3", `#!/bin/sh\n[ "$1" = -m ] && echo "$8" > "$7/asked" || echo ${imported}`);
  if (driver) write("bin/nvidia-smi", `#!/bin/sh\necho "${driver}"`);
  if (nvcc) write("bin/nvcc", `#!/bin/sh\necho "Cuda compilation tools, release ${nvcc}, V${nvcc}.1"`);

  const all = { PATH: join(root, "bin"), XDG_CACHE_HOME: join(root, "cache"), DOCHOP_CUDA: "", CUDACXX: "", ...env };
  for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "0");
  vi.stubEnv("LIBTORCH", libtorch ? torch("named", libtorch) : "");
  return () => Object.values(findToolchain()).map((path) => path.slice(root.length + 1));
}

const [rtx4090, oldDriver, gtx1080] = ["580.65.06, 8.9", "550.54, 8.9", "580.65.06, 6.1"];
const [cpuWheel, cudaWheel] = ["cpu", "cuda"].map((kind) => `cache/dochop/torch-2.16.0-${kind}/torch`);
const nvccWheel = "cache/dochop/nvcc-13.2/nvidia/cu13/bin/nvcc";

test.each([
  [{}, [cpuWheel]],
  [{ pythonTorch: "13.0", nvcc: "13.0" }, ["python-torch"]],
  [{ driver: gtx1080 }, [cpuWheel]],
  [{ driver: rtx4090, env: { DOCHOP_CUDA: "OFF" } }, [cpuWheel]],
  [{ driver: rtx4090 }, [cudaWheel, nvccWheel]],
  [{ env: { DOCHOP_CUDA: "ON" } }, [cudaWheel, nvccWheel]],
  [{ driver: rtx4090, nvcc: "13.0" }, [cudaWheel, "bin/nvcc"]],
  [{ driver: rtx4090, nvcc: "13.3" }, [cudaWheel, nvccWheel]],
  [{ driver: rtx4090, pythonTorch: "cpu" }, [cudaWheel, nvccWheel]],
  [{ driver: rtx4090, pythonTorch: "12.8" }, [cudaWheel, nvccWheel]],
  [{ driver: oldDriver, pythonTorch: "12.8", nvcc: "12.4" }, ["python-torch", "bin/nvcc"]],
])("%j builds with %j", (parts, expected) => {
  expect(machine(parts)()).toEqual(expected);
});

test.each([
  [{ driver: oldDriver }, "needs NVIDIA's driver 580 or later, not 550"],
  [{ driver: oldDriver, pythonTorch: "12.8" }, "install the CUDA 12.8 toolkit"],
  [{ driver: rtx4090, libtorch: "cpu" }, "is a CPU build of libtorch"],
  [{ env: { DOCHOP_CUDA: "yes" } }, "must be ON or OFF"],
])("%j is refused: %s", (parts, cause) => {
  expect(machine(parts)).toThrow(cause);
});

test.skipIf(describeMachine().gpus > 0)("a GPU that cannot be used is never silently replaced by the CPU", () => {
  machine({});
  expect(chooseDevice()).toBe("cpu");
  expect(() => chooseDevice("cuda")).toThrow("finds no NVIDIA driver");
  machine({ driver: rtx4090 });
  expect(() => chooseDevice()).toThrow(/This machine has a GPU, but .* set the device to cpu/s);
  machine({ driver: gtx1080 });
  expect(() => chooseDevice()).toThrow("compute capability 8.0 or later");
  expect(chooseDevice("cpu")).toBe("cpu");
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "");
  expect(chooseDevice()).toBe("cpu");
});
