"""Loads any supported checkpoint in transformers, reading text and sizing images as dochop does."""

import torch
from tokenizers import Tokenizer
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    ProcessorMixin,
)
from transformers.utils import cached_file

from pixels import limit_pixels

# A text-only model has a tokenizer in place of a processor.
Processor = ProcessorMixin | PreTrainedTokenizerBase


def has_tower(config: PreTrainedConfig) -> bool:
    return hasattr(config, "vision_config")


def model_class(config: PreTrainedConfig) -> type[AutoModelForImageTextToText | AutoModelForCausalLM]:
    return AutoModelForImageTextToText if has_tower(config) else AutoModelForCausalLM


def load_model(name: str, dtype: torch.dtype) -> PreTrainedModel:
    model, report = model_class(AutoConfig.from_pretrained(name)).from_pretrained(
        name, dtype=dtype, attn_implementation="sdpa", output_loading_info=True
    )
    # transformers would fill a missing tensor with noise and carry on.
    if any(report.values()):
        raise ValueError(f"{name} does not match its config: {report}")
    return model


def load_processor(name: str, max_pixels: int | None) -> Processor:
    processor = AutoProcessor.from_pretrained(name)
    # transformers may rebuild these stages from the tokenizer's class: SmolVLM's then stops splitting off digits.
    published = Tokenizer.from_file(cached_file(name, "tokenizer.json"))
    for stage in ("normalizer", "pre_tokenizer", "post_processor"):
        setattr(tokenizer_of(processor).backend_tokenizer, stage, getattr(published, stage))
    if max_pixels and isinstance(processor, ProcessorMixin):
        limit_pixels(processor.image_processor, max_pixels)
    return processor


def tokenizer_of(processor: Processor) -> PreTrainedTokenizerBase:
    return processor.tokenizer if isinstance(processor, ProcessorMixin) else processor


def thinking_off(processor: Processor) -> dict[str, bool]:
    """Options for the chat template. A processor warns of any that its template does not read."""
    return {"enable_thinking": False} if "enable_thinking" in processor.chat_template else {}


def stop_tokens(model: PreTrainedModel, processor: Processor) -> list[int]:
    """The tokenizer's EOS and the generation config's, which is the config's where the checkpoint has none."""
    ids = model.generation_config.eos_token_id
    return sorted({tokenizer_of(processor).eos_token_id, *(ids if isinstance(ids, list) else [ids])} - {None})


def banned_tokens(model: PreTrainedModel, processor: Processor) -> list[int]:
    """The ids that are never sampled: the config's placeholders, and rows of the head that have no token."""
    placeholders = {getattr(model.config, key, None) for key in ("image_token_id", "video_token_id")} - {None}
    rows = set(range(model.config.get_text_config().vocab_size))
    return sorted(placeholders | (rows - set(tokenizer_of(processor).get_vocab().values())))
