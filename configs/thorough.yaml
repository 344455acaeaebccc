stage: sft
epochs: 4
derivedFields: 2
tillPages: 130
syntheticPages: 90
maskAssisted: true
promptsPerStep: 6
maxPixels: 1572864
