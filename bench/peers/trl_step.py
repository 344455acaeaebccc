"""Times optimiser steps of TRL's own GRPO, SFT or DPO trainer, at its fastest settings for the device.

    python bench/peers/trl_step.py job.json

The job has the fields of `Job`, in camel case. The last line of output is JSON, with an entry for each step in
`stepSeconds`, `promptTokens` (each prompt once), `completionTokens` and `flatGroups`, then `peakBytes`, `settings`
and `versions`.
glibc should be told to keep freed memory: set MALLOC_MMAP_MAX_=0 and a huge MALLOC_TRIM_THRESHOLD_.
"""

import gc
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Literal

import torch
from datasets import Dataset, Image
from peft import PeftModel, get_peft_model
from transformers import Trainer, TrainerCallback
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "test/reference"))

from adapters import lora_config
from jsonfile import Json, read_json
from loading import banned_tokens, load_model, load_processor, thinking_off

# TRL's columns, and the keys of an example that fill them.
REPLIES = {"grpo": {}, "sft": {"completion": "completion"}, "dpo": {"chosen": "completion", "rejected": "rejected"}}


@dataclass
class Job:
    stage: Literal["grpo", "sft", "dpo"]
    model: str
    steps: int
    examples: list[Json]  # {image, prompt, completion, rejected}. Taken in order, and again when they run out.
    adapter: str | None = None  # Continued, in place of a new one of `rank` and `alpha`.
    max_pixels: int | None = None
    prompts_per_step: int = 1
    group_size: int = 8
    max_tokens: int = 128
    fixed_length: bool = False  # Never sample a stop token.
    temperature: float = 1.0
    learning_rate: float = 1e-6
    rank: int = 16
    alpha: float = 32
    device: Literal["cpu", "cuda"] = "cpu"
    memory: float | None = None  # In GiB. It caps a card.
    micro_batch: int | None = None  # By default 1 on a CPU, where more gains nothing, and on a GPU the most that fits.
    checkpointing: bool = False
    fp32_adapter: bool = False  # PEFT's default, which converts each adapted layer's input and output.

    @property
    def sequences_per_prompt(self) -> int:
        return self.group_size if self.stage == "grpo" else 1


class Meter(TrainerCallback):
    """Times each step from the end of the one before, so that loading its data counts, and tallies its work."""

    def __init__(self, trainer: Trainer, job: Job) -> None:
        self.job = job
        self.times: list[float] = []
        self.prompt_tokens = [0] * job.steps
        self.completion_tokens = [0] * job.steps
        self.flat_groups: list[int] = []
        compute_loss = trainer.compute_loss

        def tally_and_compute_loss(model: PeftModel, batch: Json, **options: object) -> torch.Tensor:
            self.tally(trainer.state.global_step, batch)
            return compute_loss(model, batch, **options)

        trainer.compute_loss = tally_and_compute_loss
        trainer.add_callback(self)

    def on_step_end(self, *_: object, **__: object) -> None:
        if self.job.device == "cuda":
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    on_train_begin = on_step_end

    def on_log(self, *_: object, logs: Json, **__: object) -> None:
        if "loss" in logs:
            self.flat_groups.append(round(logs.get("frac_reward_zero_std", 0) * self.job.prompts_per_step))

    def tally(self, step: int, batch: Json) -> None:
        if self.job.stage == "grpo":
            prompt, completion = batch["prompt_mask"].sum(), batch["completion_mask"].sum()
        elif self.job.stage == "dpo":
            completion = batch["completion_mask"].sum()
            prompt = (batch["attention_mask"].sum() - completion) // 2
        else:
            completion = (batch["labels"] != -100).sum()
            prompt = batch["attention_mask"].sum() - completion
        self.prompt_tokens[step] += int(prompt)
        self.completion_tokens[step] += int(completion)

    def report(self) -> Json:
        return {
            "stepSeconds": [end - start for start, end in pairwise(self.times)],
            "promptTokens": [count // self.job.sequences_per_prompt for count in self.prompt_tokens],
            "completionTokens": self.completion_tokens,
            "flatGroups": self.flat_groups,
        }


def read_job(path: Path) -> Job:
    return Job(**{re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in read_json(path).items()})


def make_dataset(job: Job, template_options: Json) -> Dataset:
    rows = []
    for example in islice(cycle(job.examples), job.steps * job.prompts_per_step):
        # TRL puts the image before the text.
        row = {"image": example["image"], "prompt": [{"role": "user", "content": example["prompt"]}]}
        if job.stage != "grpo":
            row["chat_template_kwargs"] = template_options
        for column, key in REPLIES[job.stage].items():
            row[column] = [{"role": "assistant", "content": example[key]}]
        rows.append(row)
    return Dataset.from_list(rows).cast_column("image", Image(mode="RGB"))


def load_policy(job: Job) -> PeftModel:
    base = load_model(job.model, torch.bfloat16)
    precision = {"autocast_adapter_dtype": job.fp32_adapter}
    if job.adapter:
        return PeftModel.from_pretrained(base, job.adapter, is_trainable=True, **precision)
    return get_peft_model(base, lora_config(base, job.rank, job.alpha), **precision)


def make_trainer(job: Job, model: PeftModel, output_dir: str) -> Trainer:
    processor = load_processor(job.model, job.max_pixels)
    micro_batches, left_over = divmod(job.prompts_per_step * job.sequences_per_prompt, job.micro_batch)
    if left_over:
        raise ValueError(f"A micro-batch of {job.micro_batch} does not divide the step's sequences")
    settings = {
        "output_dir": output_dir,
        "max_steps": job.steps,
        "learning_rate": job.learning_rate,
        "per_device_train_batch_size": job.micro_batch,
        "gradient_accumulation_steps": micro_batches,
        "use_cpu": job.device == "cpu",
        "bf16": False,  # The weights are bf16 already, and autocast only adds conversions.
        "activation_checkpointing": job.checkpointing,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    template_options = thinking_off(processor)
    parts = {"model": model, "processing_class": processor, "train_dataset": make_dataset(job, template_options)}
    if job.stage == "sft":
        return SFTTrainer(args=SFTConfig(**settings, max_length=None, train_sampling_strategy="sequential"), **parts)
    if job.stage == "dpo":
        return DPOTrainer(args=DPOConfig(**settings, max_length=None, train_sampling_strategy="sequential"), **parts)

    def place_in_group(completions: list[object], **_: object) -> list[float]:
        """A reward that costs nothing and leaves no group flat."""
        return [float(index % job.group_size) for index in range(len(completions))]

    sampling = {"suppress_tokens": banned_tokens(model.get_base_model(), processor), "use_cache": True}
    config = GRPOConfig(
        **settings,
        beta=0.0,
        num_generations=job.group_size,
        max_completion_length=job.max_tokens,
        temperature=job.temperature,
        generation_kwargs=sampling | {"min_new_tokens": job.max_tokens if job.fixed_length else None},
        chat_template_kwargs=template_options,
        shuffle_dataset=False,
        log_multimodal=False,
    )
    return GRPOTrainer(args=config, reward_funcs=place_in_group, **parts)


def peak_bytes(job: Job) -> int:
    if job.device == "cuda":
        return torch.cuda.max_memory_allocated()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def attempts(job: Job) -> list[Job]:
    """Fastest first."""
    if job.micro_batch or job.device == "cpu":
        return [replace(job, micro_batch=job.micro_batch or 1)]
    sizes = [size for size in (8, 4, 2, 1) if job.sequences_per_prompt % size == 0]
    return [replace(job, micro_batch=size, checkpointing=on) for on in (False, True) for size in sizes]


def time_steps(job: Job, load: Callable[[Job], PeftModel]) -> Json:
    with tempfile.TemporaryDirectory() as output_dir:
        trainer = make_trainer(job, load(job), output_dir)
        meter = Meter(trainer, job)
        trainer.train()
    settings = {"microBatch": job.micro_batch, "checkpointing": job.checkpointing}
    return {**meter.report(), "peakBytes": peak_bytes(job), "settings": settings}


def time_first_that_fits(job: Job, load: Callable[[Job], PeftModel]) -> Json:
    for attempt in attempts(job):
        with suppress(torch.OutOfMemoryError):
            return time_steps(attempt, load)
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    raise MemoryError("No micro-batch fits")


def main(load: Callable[[Job], PeftModel] = load_policy) -> None:
    job = read_job(Path(sys.argv[1]))
    if job.device == "cuda" and job.memory:
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, job.memory * 2**30 / total))
    # transformers uses the last two for Gated DeltaNet wherever they are installed.
    wanted = {"torch", "transformers", "peft", "trl", "unsloth", "vllm", "flash-linear-attention", "causal-conv1d"}
    versions = {each.name: each.version for each in distributions() if each.name.replace("_", "-") in wanted}
    print(json.dumps({**time_first_that_fits(job, load), "versions": versions}))


if __name__ == "__main__":
    main()
