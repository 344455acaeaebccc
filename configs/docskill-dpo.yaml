# The DocSkill paper's DPO, for `curate`'s dpo.jsonl, with the SFT run as --adapter. The paper gives no rate or length.
stage: dpo
promptsPerStep: 16
beta: 0.1
