# DocMIDE as published: 50 examples, a cold start, then GRPO, with the model doing its own arithmetic.
stage: grpo
limit: 50
coldStartEpochs: 3
epochs: 2
plain: true
maxPixels: 1572864
