# The DocMIDE paper's Table II, with two rows of dochop's own. run.ts describes the keys.
- { name: untuned, method: untuned, config: docmide }
- { name: ocr, method: ocr, config: docmide }
- { name: standard, method: standard, config: docmide }
- { name: structured-sft, config: structured-sft }
- { name: docmide, config: docmide, coldStart: structured-sft }
- { name: docmide-checked, config: docmide, coldStart: structured-sft, run: docmide, checked: true }
- { name: thorough, config: thorough, data: receipts, checked: true }
