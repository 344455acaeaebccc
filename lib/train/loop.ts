/** The one training loop. All that a run has learnt or drawn follows from its position and its checkpoint's tensors. */
import { call } from "../engine/engine.ts";
import { InputError } from "../errors.ts";
import type { Adapter } from "../models/adapter.ts";
import { percent, type Reporting } from "../progress.ts";
import { type Entry, type Items, promptsOf } from "./items.ts";
import { combine, type StepMetrics } from "./metrics.ts";
import { bestIn, bestOf, type Position, type RunFolder, type Tensors } from "./run-folder.ts";
import { rateFactor } from "./schedule.ts";
import { needsReference, type Stage } from "./settings.ts";
import { stepOf } from "./stages.ts";
import type { StepContext } from "./update.ts";

export interface Phase {
  stage: Stage;
  batches: Entry[][];
  peakRate: number;
}

interface Run extends Pick<StepContext, "adapter" | "task" | "settings" | "planner" | "team">, Reporting {
  phases: Phase[];
  items: Items;
  /** The team's leader alone has it. */
  folder?: RunFolder;
}

export class TrainingLoop {
  readonly #run: Run;
  #position: Position = { phase: 0, step: 0, accuracies: [], checks: [] };
  #reference: Adapter | undefined;
  #referenceMargins: Float32Array | undefined;
  #savedAt = performance.now();
  /** Whether the adapter has changed since the last checkpoint, and whether it stands between two steps. */
  #state: "saved" | "unsaved" | "mid-step" = "saved";

  constructor(run: Run) {
    this.#run = run;
  }

  /** Returns where it ended. If it fails or is aborted, it first saves every finished step. */
  async run(checkpoint?: Position & { tensors: Tensors }): Promise<Position> {
    const { phases, adapter, folder } = this.#run;
    if (checkpoint) await this.#restore(checkpoint);
    try {
      await this.#evaluate(0);
      for (const phase of phases.slice(this.#position.phase)) {
        await this.#train(phase);
        await this.#evaluate(this.#position.phase + 1);
        // Each phase starts its optimiser afresh.
        await adapter.write("moments", (await adapter.read("moments")).fill(0));
        this.#position = { ...this.#position, phase: this.#position.phase + 1, step: 0 };
        await this.#save();
      }
    } finally {
      if (this.#state === "unsaved") await this.#save();
    }
    if (folder && !folder.hasAdapter()) await adapter.save(folder.adapter);
    return this.#run.team.broadcast(this.#position);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#reference?.[Symbol.asyncDispose]();
  }

  async #train({ stage, batches, peakRate }: Phase): Promise<void> {
    const { adapter, task, settings, items, team, folder, onProgress } = this.#run;
    if (needsReference(stage, settings)) this.#reference ??= await adapter.copy();
    if (stage === "dpo") this.#referenceMargins ??= new Float32Array(task.examples.length).fill(Number.NaN);
    const onUpdate = () => {
      this.#state = "mid-step";
    };
    onProgress?.({ task: stage, done: this.#position.step, total: batches.length });

    for (const batch of batches.slice(this.#position.step)) {
      const { step } = this.#position;
      if (settings.evalSteps && step > 0 && step % settings.evalSteps === 0) await this.#check(stage, step);
      const learningRate = peakRate * rateFactor(step, batches.length, settings);
      const context = {
        ...this.#run,
        reference: this.#reference,
        referenceMargins: this.#referenceMargins,
        step,
        learningRate,
        onUpdate,
      };
      const share = await items.load(team.shareOf(batch));
      const [own] = await Promise.all([stepOf[stage](share, context), this.#preparePages(batches[step + 1])]);
      const { count, ...metrics } = combine(await team.gather({ metrics: own, examples: share.length }));
      await folder?.log({
        stage,
        step: step + 1,
        learningRate,
        ...metrics,
        peakBytes: process.resourceUsage().maxRSS * 1024,
        tensorBytes: await call("takePeak", { device: adapter.model.settings.device }),
      });
      this.#position.step++;
      this.#state = "unsaved";
      onProgress?.({ task: stage, done: step + 1, total: batches.length, detail: summary(metrics) });
      if (performance.now() - this.#savedAt >= settings.saveSeconds * 1000) await this.#save();
    }
  }

  /** Decodes the next step's pages while the engine works. A failure is left for that step to report. */
  async #preparePages(batch: Entry[] = []): Promise<void> {
    const { adapter, items, team } = this.#run;
    await items
      .load(team.shareOf(batch))
      .then((share) => adapter.model.load(share.flatMap(promptsOf), { adapter }))
      .catch(() => {});
  }

  /** Measures the accuracy after this many phases, unless the checkpoint already held it. */
  async #evaluate(finished: number): Promise<void> {
    const { stage, batches } = this.#run.phases[Math.max(0, finished - 1)] as Phase;
    if (this.#position.accuracies.length > finished) return;
    const accuracy = await this.#check(stage, finished > 0 ? batches.length : 0);
    if (accuracy !== undefined) this.#position.accuracies.push(accuracy);
  }

  async #check(stage: Stage, step: number): Promise<number | undefined> {
    const { task, adapter, settings, folder, signal, onProgress } = this.#run;
    const { checks } = this.#position;
    const known = checks.find((check) => check.stage === stage && check.step === step);
    if (known || !task.evaluate || !folder) return known?.accuracy;

    const result = await task.evaluate(adapter.model, { signal, onProgress });
    const check = { stage, step, accuracy: typeof result === "number" ? result : result.accuracy };
    if (!Number.isFinite(check.accuracy)) throw new InputError("evaluate must give a finite accuracy.");
    if (settings.evalSteps && bestOf([...checks, check]) === check) await adapter.save(bestIn(folder.path));
    await folder.logChecks([...checks, check], result);
    checks.push(check);
    const when = step === 0 ? "before training" : `after ${step} steps of ${stage}`;
    onProgress?.({ note: `Held-out accuracy ${when}: ${percent(check.accuracy)}` });
    return check.accuracy;
  }

  // The adapter goes first: the checkpoint of a finished run then vouches for it.
  async #save(): Promise<void> {
    const { adapter, folder, phases } = this.#run;
    this.#state = "saved";
    if (!folder) return;
    await adapter.save(folder.adapter);
    const tensors: Tensors = { weights: await adapter.read("weights") };
    if (this.#position.phase < phases.length) {
      tensors.moments = await adapter.read("moments");
      if (this.#reference) tensors.reference = await this.#reference.read("weights");
      if (this.#referenceMargins) tensors.referenceMargins = this.#referenceMargins;
    }
    await folder.save(this.#position, tensors);
    this.#savedAt = performance.now();
  }

  async #restore({
    tensors: { weights, moments, reference, referenceMargins },
    ...position
  }: Position & { tensors: Tensors }): Promise<void> {
    const { adapter, phases, folder, onProgress } = this.#run;
    this.#position = position;
    this.#referenceMargins = referenceMargins;
    if (weights) await adapter.write("weights", weights);
    if (moments) await adapter.write("moments", moments);
    if (reference) {
      this.#reference = await adapter.copy();
      await this.#reference.write("weights", reference);
    }
    const stage = phases[position.phase]?.stage;
    onProgress?.({
      note: stage ? `Resuming ${stage} after step ${position.step}` : `The run in ${folder?.path} has finished already`,
    });
  }
}

function summary({ reward, loss }: Pick<StepMetrics, "reward" | "loss">): string {
  return reward === undefined ? `loss ${loss.toFixed(3)}` : `reward ${reward.toFixed(2)}`;
}
