/** Builds the addon. `npm install` and `node-gyp rebuild` both run this; an argument names another folder to build in. */
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { EngineError, messageOf } from "../errors.ts";
import { findToolchain } from "./toolchain.ts";

function build(): void {
  if (process.platform !== "linux") throw new EngineError("dochop builds on Linux only. On Windows, use WSL 2.");
  const { libtorch, nvcc } = findToolchain();
  console.error(`Building dochop's engine against ${libtorch}, ${nvcc ? `with ${nvcc}` : "for the CPU alone"}`);
  const cmakeJs = createRequire(import.meta.url).resolve("cmake-js/bin/cmake-js");
  const root = fileURLToPath(new URL("../..", import.meta.url));
  // Under node-gyp's make, an inherited job server would serialise the build.
  const env = { ...process.env, MAKEFLAGS: "" };
  for (const command of ["configure", "build"]) {
    const options = [
      "--log-level=warn",
      `--parallel=${availableParallelism()}`,
      `--CDLIBTORCH=${libtorch}`,
      `--CDDOCHOP_NVCC=${nvcc ?? "OFF"}`,
    ];
    const { status } = spawnSync(
      process.execPath,
      [cmakeJs, command, `--out=${process.argv[2] ?? "build/cmake"}`, ...options],
      {
        cwd: root,
        env,
        stdio: "inherit",
      },
    );
    if (status !== 0) throw new EngineError("The build failed. It needs CMake 3.20 or later, and GCC 12 or later.");
  }
}

try {
  build();
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
