import { readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { DownloadError, InputError, ModelError } from "../../lib/errors.ts";
import { openCheckpoint } from "../../lib/models/checkpoint.ts";
import { fixture, temporaryFolder } from "./helpers.ts";
import { MODEL, MockHub } from "./mock-hub.ts";

const WEIGHTS = "model.safetensors";
const weights = readFileSync(join(fixture("smolvlm"), WEIGHTS));
let hub: MockHub;
let home: string;

function filesOf(name: string): Map<string, Buffer> {
  const files = readdirSync(fixture(name)).filter((file) => !["recorded", "records"].includes(file));
  return new Map(files.map((file) => [file, readFileSync(join(fixture(name), file))]));
}

const storageRequests = () => hub.requests.filter(({ origin }) => origin === "storage");
const weightsIn = ({ folder }: { folder: string }) => readFileSync(join(folder, WEIGHTS));

/** The next transfer of the weights breaks off after 1,000 bytes. */
function dropOnce(): void {
  const { send } = hub;
  hub.send = (response, bytes) => {
    hub.send = send;
    response.write(bytes.subarray(0, 1000));
    setTimeout(() => response.destroy(), 150);
  };
}

beforeEach(async () => {
  hub = new MockHub(filesOf("smolvlm"));
  home = temporaryFolder();
  for (const name of ["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH"]) vi.stubEnv(name, undefined);
  vi.stubEnv("HF_HOME", home);
  vi.stubEnv("HF_ENDPOINT", await hub.endpoint());
});

afterEach(async () => {
  vi.unstubAllEnvs();
  await hub.close();
});

test("fills the standard cache with only the files that it needs", async () => {
  hub.files.set("onnx/model.onnx", Buffer.from("unwanted"));
  const onProgress = vi.fn();
  const checkpoint = await openCheckpoint(MODEL, { onProgress });

  const root = join(home, "hub", "models--owner--model");
  expect(checkpoint).toMatchObject({ id: MODEL, revision: hub.commit, folder: join(root, "snapshots", hub.commit) });
  expect(readFileSync(join(root, "refs", "main"), "utf8")).toBe(hub.commit);
  expect(readlinkSync(join(checkpoint.folder, WEIGHTS))).toMatch(/^\.\.\/\.\.\/blobs\/[0-9a-f]{64}$/);
  expect(weightsIn(checkpoint).equals(weights)).toBe(true);
  expect(hub.requests.map(({ file }) => file)).not.toContain("onnx/model.onnx");
  expect(onProgress).toHaveBeenLastCalledWith({ file: WEIGHTS, done: weights.length, total: weights.length });
});

test("fetches every shard, into HF_HUB_CACHE", async () => {
  hub.files.clear();
  for (const [file, bytes] of filesOf("qwen3-vl")) hub.files.set(file, bytes);
  vi.stubEnv("HF_HUB_CACHE", join(home, "elsewhere"));
  const { tensors, folder } = await openCheckpoint(MODEL);
  expect(folder).toContain("elsewhere");
  expect(tensors).toHaveLength((await openCheckpoint(fixture("qwen3-vl"))).tensors.length);
});

test("a cached model costs one request, and a pinned one none", async () => {
  await openCheckpoint(MODEL);
  hub.requests.length = 0;
  await (await openCheckpoint(MODEL, { revision: hub.commit })).loadProcessor();
  expect(hub.requests).toEqual([]);
  await (await openCheckpoint(MODEL)).loadProcessor();
  expect(hub.requests).toMatchObject([{ method: "HEAD" }]);
});

test("a new commit reuses the files that did not change", async () => {
  await openCheckpoint(MODEL);
  hub.commit = "b".repeat(40);
  expect((await openCheckpoint(MODEL)).revision).toBe(hub.commit);
  expect(storageRequests()).toHaveLength(1);
});

test("a cached model loads while the hub is failing or down", async () => {
  const { folder } = await openCheckpoint(MODEL);
  hub.status = 503;
  expect((await openCheckpoint(MODEL)).folder).toBe(folder);
  await hub.close();
  expect((await openCheckpoint(MODEL)).folder).toBe(folder);
  await expect(openCheckpoint("owner/other")).rejects.toThrow(/not in the cache.*out of reach/);
});

test("HF_HUB_OFFLINE makes no request", async () => {
  const { folder } = await openCheckpoint(MODEL);
  hub.requests.length = 0;
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  expect((await openCheckpoint(MODEL)).folder).toBe(folder);
  await expect(openCheckpoint("owner/other")).rejects.toThrow(/not in the cache.*HF_HUB_OFFLINE/);
  expect(hub.requests).toEqual([]);
});

test.each([401, 403, 404])("HTTP %i is a DownloadError that names the model", async (status) => {
  hub.status = status;
  const opening = openCheckpoint(MODEL);
  await expect(opening).rejects.toThrow(DownloadError);
  await expect(opening).rejects.toThrow(new RegExp(`${MODEL}.*HTTP ${status}`));
});

test("a pinned commit that was not found is asked for again", async () => {
  hub.status = 404;
  await expect(openCheckpoint(MODEL, { revision: hub.commit })).rejects.toThrow(DownloadError);
  hub.status = undefined;
  expect((await openCheckpoint(MODEL, { revision: hub.commit })).family).toBe("idefics3");
});

test("follows a renamed model", async () => {
  expect(weightsIn(await openCheckpoint("owner/renamed")).equals(weights)).toBe(true);
});

test.each([
  ["HF_TOKEN", () => vi.stubEnv("HF_TOKEN", "secret")],
  ["the stored token", () => writeFileSync(join(home, "token"), "secret\n")],
])("%s goes to the hub and not to its storage", async (_, setToken) => {
  setToken();
  await openCheckpoint(MODEL);
  const sent = new Set(hub.requests.map(({ origin, token }) => `${origin}: ${token}`));
  expect(sent).toEqual(new Set(["hub: Bearer secret", "storage: undefined"]));
});

test("an unsupported model is refused after its config alone", async () => {
  hub.files.set("config.json", Buffer.from('{"model_type": "gpt2"}'));
  await expect(openCheckpoint(MODEL)).rejects.toThrow(ModelError);
  expect(new Set(hub.requests.map(({ file }) => file))).toEqual(new Set(["config.json"]));
});

test.each([true, false])("survives a dropped connection (ranges honoured: %s)", async (honoursRanges) => {
  hub.honoursRanges = honoursRanges;
  dropOnce();
  expect(weightsIn(await openCheckpoint(MODEL)).equals(weights)).toBe(true);
  expect(storageRequests().map(({ range }) => range)).toEqual([undefined, "bytes=1000-"]);
});

test("an aborted download is resumed by the next", async () => {
  const controller = new AbortController();
  dropOnce();
  const onProgress = ({ file }: { file: string }) => file === WEIGHTS && setTimeout(() => controller.abort(), 50);
  await expect(openCheckpoint(MODEL, { signal: controller.signal, onProgress })).rejects.toThrow(/aborted/);
  expect(weightsIn(await openCheckpoint(MODEL)).equals(weights)).toBe(true);
  expect(storageRequests().at(-1)?.range).toBe("bytes=1000-");
});

test("damaged bytes never enter the cache", async () => {
  const { send } = hub;
  hub.send = (response, bytes) => response.end(Buffer.alloc(bytes.length));
  await expect(openCheckpoint(MODEL)).rejects.toThrow(/arrived damaged/);
  hub.send = send;
  expect(weightsIn(await openCheckpoint(MODEL)).equals(weights)).toBe(true);
});

test("two loads at once download the weights once", async () => {
  hub.send = (response, bytes) => setTimeout(() => response.end(bytes), 400);
  const [first, second] = await Promise.all([openCheckpoint(MODEL), openCheckpoint(MODEL)]);
  expect(second.tensors).toEqual(first.tensors);
  expect(storageRequests()).toHaveLength(1);
});

test("a mistyped folder or revision is not sent to the hub", async () => {
  await expect(openCheckpoint("./runs/missing")).rejects.toThrow(InputError);
  await expect(openCheckpoint(MODEL, { revision: "../main" })).rejects.toThrow(InputError);
  expect(hub.requests).toEqual([]);
});
