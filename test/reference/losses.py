"""Differentiates the training losses, a sequence at a time. GRPO's is TRL's own code."""

from collections import defaultdict
from types import SimpleNamespace

import torch
from accelerate import Accelerator
from trl import GRPOConfig, GRPOTrainer

from cases import Case
from jsonfile import Json
from reference import Reference

TEMPERATURE = 0.8
# The settings that have an entry for each completion, and their names in a batch of TRL's.
TRL_INPUTS = {
    "advantages": "advantages",
    "oldLogprobs": "old_per_token_logps",
    "referenceLogprobs": "ref_per_token_logps",
}


def backward_sft(reference: Reference, cases: list[Case]) -> Json:
    """The mean negative log-likelihood over every completion token."""
    count = sum(len(completion) for case in cases for completion in case.completions)
    total = 0.0
    for case in cases:
        for completion in case.completions:
            loss = -reference.logprobs(case.prompt, completion).sum() / count
            loss.backward()
            total += loss.item()
    return {"settings": {"kind": "sft"}, "loss": total}


def grpo_settings(cases: list[Case], **changes: object) -> Json:
    """TRL's defaults but for the temperature. Each case is a group, and nested lists are [case][completion][token]."""
    return {
        "kind": "grpo",
        "denominator": GRPOConfig.loss_type,
        "temperature": TEMPERATURE,
        "beta": GRPOConfig.beta,
        "clipLow": GRPOConfig.epsilon,
        "clipHigh": GRPOConfig.epsilon,
        "maxTokens": max(len(completion) for case in cases for completion in case.completions),
        "maskTruncated": False,
        "advantages": [advantages(case.rewards) for case in cases],
        **changes,
    }


def advantages(rewards: list[float]) -> list[float]:
    """Restates `GRPOTrainer._generate_and_score_completions`, where the formula cannot be called by itself."""
    group = torch.tensor(rewards, dtype=torch.float64)
    return ((group - group.mean()) / (group.std(correction=1) + 1e-4)).tolist()


def stale(logprobs: list[list[list[float]]]) -> list[list[list[float]]]:
    """An earlier policy's log-probabilities. Ratios fall below, within and above the clipping range, never near it."""
    ratios = torch.tensor([0.6, 1.1, 1.5, 0.9, 1.24, 0.76]).log().tolist()
    return [
        [[round(value - ratios[index % len(ratios)], 6) for index, value in enumerate(row)] for row in group]
        for group in logprobs
    ]


def backward_grpo(reference: Reference, cases: list[Case], settings: Json) -> Json:
    """Accumulates as TRL does with micro-batches of one."""
    samples = [(group, index, ids) for group, case in enumerate(cases) for index, ids in enumerate(case.completions)]
    masks = [
        torch.full((1, len(ids)), int(ids[-1] in reference.stop_tokens or not settings["maskTruncated"]))
        for _, _, ids in samples
    ]
    trainer = TrlLoss(settings, len(samples))
    total = 0.0
    for (group, index, ids), mask in zip(samples, masks, strict=True):
        batch = {
            "completion_ids": torch.tensor([ids]),
            "completion_mask": mask,
            "num_items_in_batch": sum(mask.sum() for mask in masks),
        }
        for ours, theirs in TRL_INPUTS.items():
            if ours in settings:
                batch[theirs] = torch.tensor([settings[ours][group][index]])
        logprobs = reference.logprobs(cases[group].prompt, ids, settings["temperature"], reference.banned_tokens)
        loss = trainer.loss(logprobs, batch)
        loss.backward()
        total += loss.item()
    if "oldLogprobs" in settings and not trainer.clipped_both_sides():
        raise ValueError("The old log-probabilities do not make clipping fire on both sides")
    return {"settings": settings, "loss": total}


class TrlLoss:
    """The state that `GRPOTrainer._compute_loss` reads, with given log-probabilities in place of a model."""

    def __init__(self, settings: Json, sequences: int) -> None:
        self.loss_type = settings["denominator"]
        self.beta = settings["beta"]
        self.epsilon_low = settings["clipLow"]
        self.epsilon_high = settings["clipHigh"]
        self.max_completion_length = settings["maxTokens"]
        self.current_gradient_accumulation_steps = sequences
        self.args = SimpleNamespace(
            steps_per_generation=sequences,
            delta=GRPOConfig.delta,
            use_bias_correction_kl=GRPOConfig.use_bias_correction_kl,
        )
        self.importance_sampling_level = GRPOConfig.importance_sampling_level
        self.off_policy_mask_threshold = GRPOConfig.off_policy_mask_threshold
        self.top_entropy_quantile = GRPOConfig.top_entropy_quantile
        self.use_vllm = self.aux_loss_enabled = self._entropy_bonus_enabled = False
        self.model = SimpleNamespace(training=True)
        self.accelerator = Accelerator(cpu=True)
        self._metrics = {"train": defaultdict(list)}

    def loss(self, logprobs: torch.Tensor, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        entropies = torch.zeros(1, len(logprobs))  # Only logged.
        self._get_per_token_logps_and_entropies = lambda *_, **__: (logprobs[None], entropies, None)
        no_prompt = torch.empty(1, 0, dtype=torch.long)
        return GRPOTrainer._compute_loss(self, self.model, {**batch, "prompt_ids": no_prompt, "prompt_mask": no_prompt})

    def clipped_both_sides(self) -> bool:
        return all(any(self._metrics["train"][f"clip_ratio/{side}_mean"]) for side in ("low", "high"))
