"""Draws random weights for a config, and stores them as that family's publisher does."""

import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, PreTrainedConfig
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5DecoderLayer, Qwen3_5RMSNorm

from jsonfile import write_json
from loading import model_class

Tensors = dict[str, torch.Tensor]

# From the names in memory to those on disk.
INTERNVL_NAMES = {
    r"^model\.language_model": "language_model.model",
    r"^lm_head": "language_model.lm_head",
    r"^model\.": "",
}
KEPT_IN_FP32 = ("A_log", "linear_attn.norm.weight")


def random_weights(folder: Path) -> Tensors:
    """Every tensor of the model that `folder` configures, with its published name and type."""
    config = AutoConfig.from_pretrained(folder)
    if config.model_type == "internvl":
        config.tie_word_embeddings = False  # The published config omits this, and the default is wrong.
    with torch.device("meta"):
        model = model_class(config).from_config(config)
        if config.model_type == "qwen3_5":
            model.mtp = multi_token_predictor(config.text_config)
    shapes = {name: weight.shape for name, weight in model.named_parameters()}  # Leaves out a tied head.

    def stored(name: str) -> torch.Tensor:
        owner = model.get_submodule(name.rpartition(".")[0])
        return draw(name, owner, shapes[name]).to(torch.float32 if name.endswith(KEPT_IN_FP32) else torch.bfloat16)

    with ThreadPoolExecutor() as pool:
        tensors = dict(zip(shapes, pool.map(stored, shapes), strict=True))
    if config.model_type == "qwen3" and config.tie_word_embeddings:  # Published with a copy all the same.
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
    return renamed(tensors, INTERNVL_NAMES) if config.model_type == "internvl" else tensors


def multi_token_predictor(config: PreTrainedConfig) -> torch.nn.Module:
    """The module that Qwen3.5's checkpoints hold and that no loader uses."""
    width = config.hidden_size
    norms = {name: Qwen3_5RMSNorm(width) for name in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden")}
    layers = torch.nn.ModuleList([Qwen3_5DecoderLayer(config, config.layer_types.index("full_attention"))])
    return torch.nn.ModuleDict({"fc": torch.nn.Linear(2 * width, width, bias=False), "layers": layers, **norms})


def draw(name: str, owner: torch.nn.Module, shape: torch.Size) -> torch.Tensor:
    """Values that keep activations near 1, with no term hidden behind a 0 or a 1. They depend on the name alone."""
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
    if name.endswith("A_log"):  # From heads that remember across many chunks to heads that forget at once.
        return torch.linspace(-4, 1, len(noise))[noise.argsort()] + 0.2 * noise
    if name.endswith("dt_bias"):
        return 0.7 * noise - 1
    if name.endswith("bias"):
        return 0.25 * noise
    if len(shape) == 1:  # Norms and layer scales.
        scale = 1 + 0.25 * noise
        if name.endswith("model.norm.weight"):
            scale *= 2 / len(scale) ** 0.5  # Logits then vary by about 2.
            scale[1::2] *= -1  # Or a tied head would only repeat its input.
        return scale - 1 if isinstance(owner, Qwen3_5RMSNorm) else scale
    if re.search("pos_embed|position_embedding|cls_token", name):
        return 0.5 * noise
    if re.search("embed_tokens|lm_head", name):
        return noise
    return noise / noise[0].numel() ** 0.5


def renamed(tensors: Tensors, rules: dict[str, str]) -> Tensors:
    """Applies each pattern's replacement, in order, to every name."""
    for pattern, replacement in rules.items():
        tensors = {re.sub(pattern, replacement, name): tensor for name, tensor in tensors.items()}
    return tensors


def save_weights(tensors: Tensors, folder: Path, shards: int = 1) -> None:
    # Qwen3.5 has an index, and file names of its own, even for one shard.
    is_qwen3_5 = any(name.startswith("mtp.") for name in tensors)
    if shards == 1 and not is_qwen3_5:
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return
    stem = "model.safetensors" if is_qwen3_5 else "model"
    files = {
        name: f"{stem}-{index * shards // len(tensors) + 1:05}-of-{shards:05}.safetensors"
        for index, name in enumerate(sorted(tensors))
    }
    for file in set(files.values()):
        save_file({name: tensors[name] for name in files if files[name] == file}, folder / file, {"format": "pt"})
    index = {"metadata": {"total_size": sum(tensor.nbytes for tensor in tensors.values())}, "weight_map": files}
    write_json(folder / "model.safetensors.index.json", index)
