/** Scalars in TensorBoard's format: TFRecords of its Event message. Each stage is one of its runs. */
import { appendFile, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import crc32c from "crc-32/crc32c.js";
import { PbfWriter } from "pbf";

/** Field numbers and values, from TensorBoard's event.proto and summary.proto. */
const event = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const [summaryValue, valueTag, simpleValue, sessionStatus, sessionStart] = [1, 1, 2, 1, 1];

export class Board {
  readonly #files = new Map<string, string>();

  constructor(private readonly folder: string) {}

  /** Numbers within an object are named `outer/inner`. */
  async add(stage: string, step: number, metrics: object): Promise<void> {
    const summary = (_: null, out: PbfWriter) => {
      for (const scalar of scalarsOf(metrics)) out.writeMessage(summaryValue, writeScalar, scalar);
    };
    const file = this.#files.get(stage) ?? (await this.#start(stage, step));
    await appendFile(
      file,
      recordOf(step, (out) => out.writeMessage(event.summary, summary, null)),
    );
  }

  /** Each process has its own file. Its session's start makes TensorBoard drop the steps that a resumed run takes again. */
  async #start(stage: string, step: number): Promise<string> {
    const file = join(this.folder, stage, `events.out.tfevents.${Date.now()}.dochop`);
    this.#files.set(stage, file);
    const status = (value: number, out: PbfWriter) => out.writeVarintField(sessionStatus, value);
    const opening = [
      recordOf(0, (out) => out.writeStringField(event.fileVersion, "brain.Event:2")),
      recordOf(step, (out) => out.writeMessage(event.sessionLog, status, sessionStart)),
    ];
    await mkdir(dirname(file), { recursive: true });
    await appendFile(file, Buffer.concat(opening));
    return file;
  }
}

function scalarsOf(metrics: object, prefix = ""): [string, number][] {
  return Object.entries(metrics).flatMap(([name, value]): [string, number][] =>
    typeof value === "number"
      ? [[prefix + name, value]]
      : typeof value === "object" && value
        ? scalarsOf(value, `${name}/`)
        : [],
  );
}

function writeScalar([tag, value]: [string, number], out: PbfWriter): void {
  out.writeStringField(valueTag, tag);
  out.writeFloatField(simpleValue, value);
}

/** The event's length, then the event, each followed by its masked CRC-32C. */
function recordOf(step: number, write: (out: PbfWriter) => void): Buffer {
  const out = new PbfWriter();
  out.writeDoubleField(event.wallTime, Date.now() / 1000);
  out.writeVarintField(event.step, step);
  write(out);
  const [length, data] = [Buffer.alloc(8), out.finish()];
  length.writeUInt32LE(data.length);
  return Buffer.concat([length, checksumOf(length), data, checksumOf(data)]);
}

function checksumOf(bytes: Uint8Array): Buffer {
  const [crc, masked] = [crc32c.buf(bytes), Buffer.alloc(4)];
  masked.writeUInt32LE((((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0);
  return masked;
}
