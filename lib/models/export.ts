/** Writes a checkpoint with an adapter merged in, laid out and named as its base is. */
import { createReadStream, existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import type { z } from "zod";
import { call } from "../engine/engine.ts";
import type { StoredTensor } from "../engine/spec.ts";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import type { Adapter } from "./adapter.ts";
import { openFiles } from "./files.ts";
import { loadModel } from "./model.ts";
import { byteLength, encodeHeader, readTensors } from "./safetensors.ts";
import { exportSettings } from "./settings.ts";

export type ExportOptions = z.input<typeof exportSettings> & Reporting;

/** transformers reads these, though dochop may not have needed them. */
const companions = [
  ...["generation_config.json", "preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"],
  ...["special_tokens_map.json", "added_tokens.json", "chat_template.json", "chat_template.jinja"],
];
const smallFile = /\.(json|jinja|txt|model|py)$/;

export async function exportMerged({ signal, onProgress, ...options }: ExportOptions): Promise<{ out: string }> {
  const { out, dtype, ...source } = parse(exportSettings, options, "export");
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
    for (const name of (await readdir(folder)).filter((each) => smallFile.test(each))) {
      await writeFile(join(partial, name), await readFile(join(folder, name)));
    }
    for (const shard of new Set(tensors.map(({ file }) => file))) {
      const merged = join(partial, relative(folder, shard));
      await mkdir(dirname(merged), { recursive: true });
      await writeFile(
        merged,
        mergedShard(shard, model.adapter as Adapter, dtype === "fp32" ? "F32" : "BF16", { signal, onProgress }),
        { signal },
      );
    }
    await chmod(partial, 0o755);
    await rename(partial, target);
    return { out: target };
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

/** The shard's bytes, with every tensor that the adapter changes as `dtype`, and the others as they are. */
async function* mergedShard(
  file: string,
  adapter: Adapter,
  dtype: StoredTensor["dtype"],
  { signal, onProgress }: Reporting,
) {
  const modules = new Map(adapter.layers.map(({ name }) => [`${name}.weight`, name]));
  const loaded = adapter.model.checkpoint.tensors.filter((tensor) => tensor.file === file);
  // One stored tensor may be loaded as several, under other names.
  const entries = (await readTensors(file)).map((stored) => {
    const end = stored.offset + byteLength(stored);
    const parts = loaded.filter(({ offset }) => offset >= stored.offset && offset < end);
    return { stored, end, parts: parts.some(({ name }) => modules.has(name)) ? parts : undefined };
  });

  yield encodeHeader(
    entries.map(({ stored, parts }) => (parts ? { ...stored, dtype } : stored)),
    { format: "pt" },
  );
  for (const [index, { stored, end, parts }] of entries.entries()) {
    if (!parts) yield* createReadStream(file, { start: stored.offset, end: end - 1 });
    for (const tensor of parts ?? []) {
      yield await call(
        "mergeTensor",
        { adapter: adapter.handle, module: modules.get(tensor.name), tensor, dtype },
        signal,
      );
    }
    onProgress?.({ task: "merging", done: index + 1, total: entries.length });
  }
}
