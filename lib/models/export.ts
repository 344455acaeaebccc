/** Writes a checkpoint with an adapter merged in: the base's own files, with the adapted tensors' bytes replaced. */
import { constants, existsSync } from "node:fs";
import { chmod, copyFile, mkdir, mkdtemp, open, readdir, rename, rm } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import type { z } from "zod";
import { call } from "../engine/engine.ts";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import type { Adapter } from "./adapter.ts";
import { openFiles } from "./files.ts";
import { loadModel } from "./model.ts";
import { exportSettings } from "./settings.ts";

/** transformers reads these, though dochop may not have needed them. */
const companions = [
  ...["generation_config.json", "preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"],
  ...["special_tokens_map.json", "added_tokens.json", "chat_template.json", "chat_template.jinja"],
];
const smallFile = /\.(json|jinja|txt|model|py)$/;

/** Each merged tensor is rounded to the type that it is stored in. */
export async function exportMerged({
  signal,
  onProgress,
  ...options
}: z.input<typeof exportSettings> & Reporting): Promise<{ out: string }> {
  const { out, ...source } = parse(exportSettings, options, "export");
  const target = resolve(out);
  if (existsSync(target) && (await readdir(target)).length > 0)
    throw new InputError(`${target} is not empty: choose another folder.`);
  await using model = await loadModel({ ...source, device: "cpu", signal, onProgress });
  const { id, revision, folder, tensors } = model.checkpoint;
  const files = await openFiles(id, { revision, signal });
  for (const name of companions) await files.find(name);

  await mkdir(dirname(target), { recursive: true });
  const partial = await mkdtemp(`${target}.partial-`);
  try {
    const shards = tensors.map(({ file }) => relative(folder, file));
    for (const name of new Set([...(await readdir(folder)).filter((each) => smallFile.test(each)), ...shards])) {
      await mkdir(dirname(join(partial, name)), { recursive: true });
      await copyFile(join(folder, name), join(partial, name), constants.COPYFILE_FICLONE);
      await chmod(join(partial, name), 0o644);
    }
    await mergeInto(partial, model.adapter as Adapter, { signal, onProgress });
    await chmod(partial, 0o755);
    await rename(partial, target);
    return { out: target };
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

async function mergeInto(copy: string, adapter: Adapter, { signal, onProgress }: Reporting): Promise<void> {
  const { folder, tensors } = adapter.model.checkpoint;
  const modules = new Map(adapter.layers.map(({ name }) => [`${name}.weight`, name]));
  let done = 0;
  for (const tensor of tensors) {
    const module = modules.get(tensor.name);
    if (!module) continue;
    const bytes = await call("mergeTensor", { adapter: adapter.handle, module, tensor }, signal);
    await using shard = await open(join(copy, relative(folder, tensor.file)), "r+");
    await shard.write(bytes, 0, bytes.length, tensor.offset);
    onProgress?.({ task: "merging", done: ++done, total: modules.size });
  }
}
