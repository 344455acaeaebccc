"""Writes a tiny random checkpoint of each family to test/fixtures/models, and records the peers' outputs for it."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from families import FAMILIES, Family
from internvl_original import original_family, original_weights
from jsonfile import write_json
from record import record
from records import record_files
from reference import Reference
from weights import random_weights, save_weights

# Relative to the project, because PEFT writes the base model's path into each adapter.
FIXTURES = Path("test/fixtures/models")
MAX_PIXELS = 8000
# Width and height: over the budget, halfway between multiples of Qwen's 8 pixels, and under its least size.
PAGES = {"tall.png": (75, 118), "wide.png": (164, 36), "small.png": (21, 19)}


def write_pages(folder: Path) -> None:
    """Coloured blocks, so that tiles differ, under noise, so that resampling filters do."""
    folder.mkdir(parents=True)
    generator = np.random.default_rng(0)
    for name, (width, height) in PAGES.items():
        blocks = generator.integers(0, 256, (height // 7 + 1, width // 7 + 1, 3)).repeat(7, 0).repeat(7, 1)
        noisy = blocks[:height, :width] + generator.integers(-60, 61, (height, width, 3))
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(folder / name)


def write_small_files(family: Family, folder: Path) -> None:
    folder.mkdir()
    family.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    for name, content in family.files.items():
        if isinstance(content, str):
            (folder / name).write_text(content, encoding="utf-8")
        else:
            write_json(folder / name, content, compact=name == "tokenizer_config.json")


def main() -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    write_pages(FIXTURES / "images")
    for name, describe in FAMILIES.items():
        family, folder = describe(), FIXTURES / name
        write_small_files(family, folder)
        tensors = random_weights(folder)
        save_weights(tensors, folder, family.shards)
        if name == "internvl":
            write_small_files(original_family(family), FIXTURES / "internvl-original")
            save_weights(original_weights(tensors), FIXTURES / "internvl-original")
        record(
            Reference(str(folder), torch.float32, MAX_PIXELS),
            folder / "recorded",
            [f"../../images/{page}" for page in PAGES],
            all_cases=True,
            all_losses=name == "smolvlm",
            vision_adapter=True,
        )
        if name in ("smolvlm", "qwen3"):
            record_files(str(folder), Path("../../images/small.png"), MAX_PIXELS, folder / "records")


if __name__ == "__main__":
    torch.set_num_threads(1)  # The order of sums, and so the last bits of a recording, follow the thread count.
    with contextlib.chdir(Path(__file__).resolve().parents[2]):
        main()
