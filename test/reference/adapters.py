"""Chooses the linear layers that LoRA adapts, and makes random adapters with PEFT."""

import re
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import PreTrainedModel


def lora_config(model: PreTrainedModel, rank: int, alpha: float, *, vision: bool = False) -> LoraConfig:
    """Adapts every linear of the decoder's layers, and with `vision` those of the tower and connector too."""
    adapted = set((model.base_model if vision else model.get_decoder()).modules())
    names = [name for name, module in model.named_modules() if module in adapted and type(module) is torch.nn.Linear]
    # Whole paths, as one pattern: a list would match suffixes, and the tower has a `q_proj` too.
    patterns = dict.fromkeys(re.sub(r"(?<=\\\.)\d+", r"\\d+", re.escape(name)) for name in names)
    return LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=alpha, target_modules="|".join(patterns))


def save_random_adapter(model: PreTrainedModel, folder: Path, *, vision: bool = False) -> None:
    """Saves an adapter that changes each layer's output by about a tenth, and leaves `model` as it was."""
    adapted = get_peft_model(model, lora_config(model, rank=4, alpha=8, vision=vision))
    generator = torch.Generator().manual_seed(int(vision))
    for name, factor in adapted.named_parameters():
        if factor.requires_grad:
            gain = 1 if "lora_A" in name else 0.05
            torch.nn.init.normal_(factor, std=gain / factor.shape[1] ** 0.5, generator=generator)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()  # An empty model card.
    adapted.unload()
