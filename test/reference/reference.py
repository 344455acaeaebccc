"""A model in transformers and PEFT that answers what a recording asks, one unpadded sequence at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from peft import PeftModel
from PIL.Image import Image
from transformers.image_utils import load_image
from transformers.utils import ModelOutput

from jsonfile import Json
from loading import banned_tokens, has_tower, load_model, load_processor, stop_tokens, thinking_off, tokenizer_of


@dataclass
class Prompt:
    ids: list[int]
    paths: tuple[str, ...]
    images: list[Image]
    inputs: dict[str, torch.Tensor]  # All that the processor gave.


class Reference:
    def __init__(self, name: str, dtype: torch.dtype, max_pixels: int | None) -> None:
        self.model = load_model(name, dtype)
        self.processor = load_processor(name, max_pixels)
        self.max_pixels = max_pixels
        self.has_tower = has_tower(self.model.config)
        self.stop_tokens = stop_tokens(self.model, self.processor)
        self.banned_tokens = banned_tokens(self.model, self.processor)
        self._features: dict[tuple[str, ...], ModelOutput] = {}
        self._tower_is_adapted = False

    @contextmanager
    def adapter(self, folder: Path) -> Iterator[PeftModel]:
        """Applies a saved adapter, trainable but without dropout, to every call in the block."""
        adapted = PeftModel.from_pretrained(self.model, folder, is_trainable=True).eval()
        trainable = {weight for weight in adapted.parameters() if weight.requires_grad}
        self._tower_is_adapted = not trainable <= set(self.model.get_decoder().parameters())
        try:
            yield adapted
        finally:
            adapted.unload()
            self._tower_is_adapted = False

    def encode(self, text: str) -> list[int]:
        return tokenizer_of(self.processor).encode(text, add_special_tokens=False)

    def prompt(self, messages: list[Json], root: Path) -> Prompt:
        """Builds the generation prompt, reading images relative to `root`."""
        paths = tuple(part["image"] for message in messages for part in message["content"] if part["type"] == "image")
        images = [load_image(str(root / path)) for path in paths]  # Applies the EXIF orientation.
        text = self._render(messages, add_generation_prompt=True)
        pictures = {"images": images} if images else {}
        inputs = self.processor(text=[text], **pictures, add_special_tokens=False, return_tensors="pt")
        return Prompt(inputs.input_ids[0].tolist(), paths, images, dict(inputs))

    def completion(self, messages: list[Json]) -> list[int]:
        """The ids that the model would have written for the last message, through its stop token."""
        before = self._render(messages[:-1], add_generation_prompt=True)
        after = self._render(messages, add_generation_prompt=False)
        if not after.startswith(before):
            raise ValueError(f"The template renders {after!r}, which does not extend its prompt {before!r}")
        ids = self.encode(after.removeprefix(before))
        return ids[: 1 + next(index for index, token in enumerate(ids) if token in self.stop_tokens)]

    def logprobs(
        self, prompt: Prompt, completion: list[int], temperature: float = 1, banned: Sequence[int] = ()
    ) -> torch.Tensor:
        inputs = self._inputs(prompt, completion[:-1])
        logits = self.model(**inputs, logits_to_keep=len(completion), use_cache=False).logits[0].float()
        logits = (logits / temperature).index_fill(1, torch.tensor(banned, dtype=torch.long), -torch.inf)
        return logits.log_softmax(1)[range(len(completion)), completion]

    def greedy(self, prompt: Prompt, count: int) -> list[int]:
        output = self.model.generate(
            **self._inputs(prompt),
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=count,
            eos_token_id=self.stop_tokens,
            suppress_tokens=self.banned_tokens or None,
        )
        return output[0, len(prompt.ids) :].tolist()

    def embedding(self, prompt: Prompt) -> torch.Tensor:
        hidden = self.model.base_model(**self._inputs(prompt), use_cache=False).last_hidden_state
        return torch.nn.functional.normalize(hidden[0, -1].float(), dim=0)

    def _render(self, messages: list[Json], *, add_generation_prompt: bool) -> str:
        if not self.has_tower:  # Text-only templates take strings, and drop or garble a list of parts.
            messages = [{**turn, "content": "".join(part["text"] for part in turn["content"])} for turn in messages]
        return self.processor.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=add_generation_prompt, **thinking_off(self.processor)
        )

    def _inputs(self, prompt: Prompt, continuation: Sequence[int] = ()) -> Json:
        ids = torch.tensor([[*prompt.ids, *continuation]])
        inputs = {**prompt.inputs, "input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if "mm_token_type_ids" in inputs:
            inputs["mm_token_type_ids"] = torch.nn.functional.pad(inputs["mm_token_type_ids"], (0, len(continuation)))
        if prompt.images and not self._tower_is_adapted:
            pixels = {key: inputs.pop(key) for key in ("pixel_values", "pixel_attention_mask") if key in inputs}
            if prompt.paths not in self._features:
                grid = {key: inputs[key] for key in ("image_grid_thw",) if key in inputs}
                with torch.no_grad():
                    self._features[prompt.paths] = self.model.get_image_features(**pixels, **grid, return_dict=True)
            inputs["mm_encoder_outputs"] = {"image": self._features[prompt.paths]}
        return inputs
