"""As trl_step.py, with Unsloth's model and its patches to TRL. It samples with vLLM where that is installed.

python bench/peers/unsloth_step.py job.json
"""

from importlib.util import find_spec

from unsloth import FastVisionModel  # It patches TRL, so it comes first.

# isort: split
import trl_step
from peft import PeftModel


def load_policy(job: trl_step.Job) -> PeftModel:
    checkpointing = {"use_gradient_checkpointing": "unsloth" if job.checkpointing else False}
    base, _ = FastVisionModel.from_pretrained(
        job.model, max_seq_length=4096, load_in_4bit=False, fast_inference=bool(find_spec("vllm")), **checkpointing
    )
    return FastVisionModel.get_peft_model(
        base, finetune_vision_layers=False, r=job.rank, lora_alpha=job.alpha, lora_dropout=0, **checkpointing
    )


trl_step.main(load_policy)
