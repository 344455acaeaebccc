# The DocMIDE paper's run on this model. It gives no rates, rank or group size, so those are dochop's defaults.
model: OpenGVLab/InternVL3_5-4B
stage: grpo
limit: 50
plain: true
