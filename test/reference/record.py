"""Records what transformers, PEFT and TRL give for a model, for dochop's tests to compare with.

    python test/reference/record.py HuggingFaceTB/SmolVLM-256M-Instruct --image receipt.jpg --out recording

Writes `expected.json`, a `gradients-NAME.safetensors` for each of its losses, and any adapter that it had to make.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch
from peft import PeftModel, get_peft_model_state_dict
from safetensors.torch import save_file

from adapters import save_random_adapter
from cases import CONVERSATION, OTHER_QUESTIONS, PAGE_QUESTIONS, Case, Question, message
from jsonfile import Json, write_json
from losses import TEMPERATURE, backward_grpo, backward_sft, grpo_settings, stale
from pixels import hash_views
from reference import Reference

GREEDY_TOKENS = 12


def record(
    reference: Reference,
    out: Path,
    images: list[str],
    *,
    adapter: Path | None = None,
    forward_only: bool = False,
    all_cases: bool = False,
    all_losses: bool = False,
    vision_adapter: bool = False,
) -> None:
    """`images` are absolute, or relative to `out`."""
    out.mkdir(parents=True, exist_ok=True)
    images = images if reference.has_tower else []
    questions = PAGE_QUESTIONS + OTHER_QUESTIONS if all_cases else PAGE_QUESTIONS
    cases = [
        make_case(reference, question, images, out)
        for question in questions
        if not images or question.images_needed <= len(images)
    ]
    entries = [describe(reference, case) for case in cases]
    losses = {}

    def record_logprobs(key: str) -> None:
        for entry, logprobs in zip(entries, score(reference, cases), strict=True):
            entry[key] = logprobs

    def record_loss(name: str, adapted: PeftModel, result: Json) -> None:
        losses[name] = result
        save_gradients(adapted, out / f"gradients-{name}.safetensors")

    record_logprobs("logprobs")
    if adapter is None:
        adapter = out / "adapter"
        save_random_adapter(reference.model, adapter)
    variants = grpo_variants(reference, cases, adapter) if all_losses else {}
    with reference.adapter(adapter) as adapted:
        record_logprobs("adapterLogprobs")
        if not forward_only:
            record_loss("sft", adapted, backward_sft(reference, cases))
            for name, changes in {"grpo": {}, **variants}.items():
                record_loss(name, adapted, backward_grpo(reference, cases, grpo_settings(cases, **changes)))
    if vision_adapter and images:
        save_random_adapter(reference.model, out / "vision-adapter", vision=True)
        with reference.adapter(out / "vision-adapter") as adapted:
            record_logprobs("visionAdapterLogprobs")
            if not forward_only:
                record_loss("vision", adapted, backward_sft(reference, cases))

    expected = {
        "maxPixels": reference.max_pixels,
        "bannedTokens": reference.banned_tokens,
        "stopTokens": reference.stop_tokens,
        "cases": entries,
        "conversation": converse(reference, images, out),
        "losses": losses,
    }
    write_json(out / "expected.json", expected, compact=True)


def make_case(reference: Reference, question: Question, images: list[str], root: Path) -> Case:
    messages = [message("user", question.parts, images)]
    completions = [reference.completion([*messages, message("assistant", [text], [])]) for text in question.answers]
    completions[-1].pop()
    return Case(messages, reference.prompt(messages, root), completions, question.rewards)


@torch.no_grad()
def describe(reference: Reference, case: Case) -> Json:
    return {
        "messages": case.messages,
        "prompt": case.prompt.ids,
        "pixelsSha256": [hash_views(reference.processor.image_processor, image) for image in case.prompt.images],
        "greedy": reference.greedy(case.prompt, GREEDY_TOKENS),
        "completions": case.completions,
        "rewards": case.rewards,
        "embedding": rounded(reference.embedding(case.prompt)),
    }


def converse(reference: Reference, images: list[str], root: Path) -> Json:
    messages = [message(role, parts, images) for role, parts in CONVERSATION]
    turns = [
        {
            "prompt": reference.prompt(messages[:index], root).ids,
            "completion": reference.completion(messages[: index + 1]),
        }
        for index, turn in enumerate(messages)
        if turn["role"] == "assistant"
    ]
    return {"messages": messages, "turns": turns}


def grpo_variants(reference: Reference, cases: list[Case], adapter: Path) -> dict[str, Json]:
    """Each further GRPO loss, as its changes to the default settings."""
    base = score(reference, cases, TEMPERATURE, reference.banned_tokens)
    with reference.adapter(adapter):
        policy = score(reference, cases, TEMPERATURE, reference.banned_tokens)
    kl = {"beta": 0.1, "referenceLogprobs": base}
    clip = {"clipHigh": 0.28, "oldLogprobs": stale(policy)}
    return {
        "sequence-mean": {"denominator": "grpo"},
        "dr-grpo": {"denominator": "dr_grpo", "maxTokens": 64},
        "kl": kl,
        "clip": clip,
        "truncation": {"maskTruncated": True},
        "combined": {"denominator": "grpo", "maskTruncated": True, **kl, **clip},
    }


@torch.no_grad()
def score(
    reference: Reference, cases: list[Case], temperature: float = 1, banned: Sequence[int] = ()
) -> list[list[list[float]]]:
    """Log-probabilities, as [case][completion][token]."""
    return [
        [rounded(reference.logprobs(case.prompt, ids, temperature, banned)) for ids in case.completions]
        for case in cases
    ]


def save_gradients(adapted: PeftModel, path: Path) -> None:
    """Saves the accumulated gradients under the names of the adapter's own file, and clears them."""
    gradients = {name: weight.grad.float() for name, weight in adapted.named_parameters() if weight.requires_grad}
    save_file(get_peft_model_state_dict(adapted, gradients, save_embedding_layers=False), path)
    adapted.zero_grad()


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 6) for value in values.tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a hub id or a folder")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--adapter", type=Path, help="a PEFT adapter; by default, a random one is made")
    parser.add_argument("--image", type=Path, nargs="+", action="extend", default=[], help="up to three pages")
    parser.add_argument("--max-pixels", type=int)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--forward-only", action="store_true", help="record no losses or gradients")
    parser.add_argument("--all-cases", action="store_true", help="also ask with no image, and with two (needs three)")
    parser.add_argument("--all-losses", action="store_true", help="also record every variant of GRPO")
    parser.add_argument("--vision-adapter", action="store_true", help="also adapt the tower and connector")
    args = parser.parse_args()
    record(
        Reference(args.model, getattr(torch, args.dtype), args.max_pixels),
        args.out,
        [str(image.resolve()) for image in args.image],
        adapter=args.adapter,
        forward_only=args.forward_only,
        all_cases=args.all_cases,
        all_losses=args.all_losses,
        vision_adapter=args.vision_adapter,
    )


if __name__ == "__main__":
    main()
