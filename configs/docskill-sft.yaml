# The DocSkill paper's SFT, for `curate`'s sft.jsonl. Give `curate` the same --max-pixels, and this model as --student.
stage: sft
model: Qwen/Qwen3-VL-4B-Instruct
epochs: 3
promptsPerStep: 32
learningRate: 0.0002
rank: 16
alpha: 32
loraDropout: 0.05
maxPixels: 589824
