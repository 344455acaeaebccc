# The DocMIDE paper's Table IV: standard fine-tuning with four times the examples.
- { name: standard-50, method: standard, config: paper-qwen3.5-4b, settings: { limit: 50 } }
- { name: standard-200, method: standard, config: paper-qwen3.5-4b, settings: { limit: 200 } }
