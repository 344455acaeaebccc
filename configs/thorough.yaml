# The longest recipe. docs/results.md has how its parts were chosen, and what it takes.
stage: sft
epochs: 3
derivedFields: 2
tillPages: 95
syntheticPages: 150
maskAssisted: true
promptsPerStep: 6
maxPixels: 1572864
