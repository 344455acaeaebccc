# The DocMIDE paper's run on this model. It gives no rates, rank or group size, so those are dochop's defaults.
model: Qwen/Qwen3.5-0.8B
stage: grpo
limit: 50
plain: true
