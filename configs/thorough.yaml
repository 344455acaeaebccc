# The most accurate recipe. docs/results.md has how its parts were chosen, and what it takes.
stage: sft
epochs: 3
derivedFields: 2
tillPages: 75
syntheticPages: 60
maskAssisted: true
promptsPerStep: 6
maxPixels: 1572864
