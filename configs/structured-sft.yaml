# DocMIDE's first stage alone: SFT on the traces of 50 examples.
stage: sft
limit: 50
epochs: 3
maxPixels: 1572864
