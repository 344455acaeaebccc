# The DocMIDE paper's Figure 6: accuracy against the number of labelled examples.
- { name: docmide-10, config: paper-qwen3.5-4b, settings: { limit: 10 } }
- { name: docmide-25, config: paper-qwen3.5-4b, settings: { limit: 25 } }
- { name: docmide-50, config: paper-qwen3.5-4b, settings: { limit: 50 } }
- { name: docmide-75, config: paper-qwen3.5-4b, settings: { limit: 75 } }
- { name: docmide-100, config: paper-qwen3.5-4b, settings: { limit: 100 } }
