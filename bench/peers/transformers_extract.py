"""Answers prompts about pages with transformers' batched `generate`, and prints the replies and the time as JSON.

Usage: transformers_extract.py MODEL JOB, where JOB is JSON: {"pages": [path], "prompts": [text], "maxTokens": n}.
"""

import json
import sys
import time

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

# A batch decodes until its longest reply ends, so it holds one prompt on several pages, whose replies are alike.
BATCH = 10


@torch.inference_mode()
def main(folder: str, job: dict) -> None:
    processor = AutoProcessor.from_pretrained(folder, padding_side="left")
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.bfloat16, attn_implementation="sdpa")

    start = time.perf_counter()
    images = [[Image.open(page).convert("RGB")] for page in job["pages"]]
    replies: list[list[str]] = [[] for _ in images]
    prompt_tokens = 0
    for prompt in job["prompts"]:
        messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}]
        text = processor.apply_chat_template(messages, add_generation_prompt=True)
        for first in range(0, len(images), BATCH):
            some = images[first : first + BATCH]
            inputs = processor(text=[text] * len(some), images=some, padding=True, return_tensors="pt")
            output = model.generate(**inputs.to(torch.bfloat16), max_new_tokens=job["maxTokens"], do_sample=False)
            prompt_tokens += int(inputs["attention_mask"].sum())
            written = processor.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
            for offset, reply in enumerate(written):
                replies[first + offset].append(reply)
    print(json.dumps({"seconds": time.perf_counter() - start, "promptTokens": prompt_tokens, "replies": replies}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
