"""Writes a file in each of TRL's formats with the `datasets` library, and records what TRL's own trainers make of it.

    python test/reference/records.py MODEL --image page.png --out FOLDER

`expected.json` has, for each file, the sequences of its first step. For DPO it also has the loss of `adapter/` against
the base model, whose gradient is in `gradients-NAME.safetensors`.
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import torch
from datasets import Dataset, Image, List, load_dataset
from peft import PeftModel
from transformers import Trainer
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from adapters import save_random_adapter
from jsonfile import Json, write_json
from loading import Processor, load_model, load_processor, thinking_off
from record import save_gradients

QUESTIONS = [("What is the total?", "12.50", "21.05"), ("How many lines, größer als 2?", "There are 3.", "Three.")]
ROWS = len(QUESTIONS)


def said(role: str, text: str) -> list[Json]:
    return [{"role": role, "content": text}]


def parts(role: str, text: str, *, image: bool = False) -> list[Json]:
    return [{"role": role, "content": [{"type": "image"}] * image + [{"type": "text", "text": text}]}]


def formats(image: Path, *, with_images: bool) -> dict[str, tuple[str, list[Json]]]:
    """Each file's stage and rows. A Parquet file holds its pictures' bytes, and JSON Lines their paths."""
    stored = {"images": [{"bytes": image.read_bytes(), "path": None}]} if with_images else {}
    named = {"image": str(image)} if with_images else {}
    turn = parts if with_images else said
    ask = (lambda text: parts("user", text, image=True)) if with_images else (lambda text: said("user", text))
    earlier = said("user", "Hello.") + said("assistant", "Hello. Ask away.")
    files = {
        "messages.parquet": ("sft", lambda q, a, _: {"messages": ask(q) + turn("assistant", a), **stored}),
        "completion.jsonl": (
            "sft",
            lambda q, a, _: {"prompt": earlier + said("user", q), "completion": said("assistant", a), **named},
        ),
        "prompt.jsonl": ("grpo", lambda q, a, _: {"prompt": said("user", q), "solution": a, **named}),
        "preference.parquet": (
            "dpo",
            lambda q, a, b: {
                "prompt": earlier + said("user", q),
                "chosen": said("assistant", a),
                "rejected": said("assistant", b),
                **stored,
            },
        ),
    }
    if not with_images:  # TRL finds an implicit prompt only in text.
        files["implicit.jsonl"] = (
            "dpo",
            lambda q, a, b: {"chosen": ask(q) + said("assistant", a), "rejected": ask(q) + said("assistant", b)},
        )
    return {name: (stage, [make(*question) for question in QUESTIONS]) for name, (stage, make) in files.items()}


def write_and_load(rows: list[Json], file: Path, cache: str) -> Dataset:
    data = Dataset.from_list(rows)
    if "images" in rows[0]:
        data = data.cast_column("images", List(Image()))
    (data.to_parquet if file.suffix == ".parquet" else data.to_json)(file)
    data = load_dataset(
        "parquet" if file.suffix == ".parquet" else "json", data_files=str(file), split="train", cache_dir=cache
    )
    return data.cast_column("image", Image(mode="RGB")) if "image" in rows[0] else data


def make_trainer(stage: str, model: PeftModel, processor: Processor, data: Dataset, scratch: str) -> Trainer:
    settings = {
        "output_dir": scratch,
        "max_steps": 1,
        "use_cpu": True,
        "bf16": False,
        "report_to": "none",
        "save_strategy": "no",
    }
    settings |= {"activation_checkpointing": False, "per_device_train_batch_size": ROWS, "learning_rate": 0.0}
    options = thinking_off(processor)
    if stage == "grpo":
        settings["per_device_train_batch_size"] = 2 * ROWS
        config = GRPOConfig(**settings, num_generations=2, max_completion_length=4, chat_template_kwargs=options)
        return GRPOTrainer(
            model, lambda completions, **_: [0.0] * len(completions), config, data, processing_class=processor
        )
    if options:
        data = data.add_column("chat_template_kwargs", [options] * ROWS)
    kind, config = (SFTTrainer, SFTConfig) if stage == "sft" else (DPOTrainer, DPOConfig)
    return kind(model=model, args=config(**settings, max_length=None), train_dataset=data, processing_class=processor)


def sequences_in(batch: Json) -> list[Json]:
    """Each distinct sequence's tokens, and how many at its end carry loss. GRPO's are its prompts."""
    if "prompt_ids" in batch:
        ids, mask, learnt = batch["prompt_ids"], batch["prompt_mask"], torch.zeros_like(batch["prompt_mask"])
    else:
        ids, mask = batch["input_ids"], batch.get("attention_mask", torch.ones_like(batch["input_ids"]))
        learnt = batch["completion_mask"] if "completion_mask" in batch else batch["labels"] != -100
    found = {
        tuple(row[kept.bool()].tolist()): int(loss.sum()) for row, kept, loss in zip(ids, mask, learnt, strict=True)
    }
    return [{"tokens": tokens, "learnt": count} for tokens, count in found.items()]


def train_one_step(trainer: Trainer, gradients: Path) -> Json:
    entry: Json = {}
    compute_loss = trainer.compute_loss

    def watch(model: PeftModel, batch: Json, **options: object) -> torch.Tensor:
        entry["sequences"] = sequences_in(batch)
        if isinstance(trainer, DPOTrainer):
            loss = compute_loss(model, batch, **options)
            loss.backward()
            entry["loss"] = loss.item()
            save_gradients(model, gradients)
        return compute_loss(model, batch, **options)

    if isinstance(trainer, DPOTrainer):
        # Against its own copy, the adapter would have no margin, and the loss would be log 2 whatever its formula.
        for name, factor in trainer.model.named_parameters():
            if "lora_B.ref" in name:
                torch.nn.init.zeros_(factor)
    trainer.compute_loss = watch
    trainer.train()
    return entry


def record_files(name: str, image: Path, max_pixels: int, out: Path) -> None:
    """`image` is absolute, or relative to `out`."""
    processor = load_processor(name, max_pixels)
    save_random_adapter(load_model(name, torch.float32), out / "adapter")
    expected = {}
    with contextlib.chdir(out):
        files = formats(image, with_images=hasattr(processor, "image_processor"))
    for file, (stage, rows) in files.items():
        model = PeftModel.from_pretrained(load_model(name, torch.float32), out / "adapter", is_trainable=True)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(out):
            trainer = make_trainer(stage, model, processor, write_and_load(rows, Path(file), scratch), scratch)
            expected[file] = {"stage": stage, **train_one_step(trainer, Path(f"gradients-{file}.safetensors"))}
    write_json(out / "expected.json", expected, compact=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--image", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    record_files(args.model, args.image.resolve(), 512 * 512, args.out)


if __name__ == "__main__":
    main()
