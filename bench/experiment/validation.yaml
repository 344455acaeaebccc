# Short runs that choose the thorough recipe, tested on a slice of the receipts' training split.
- name: labels
  <<: &short { config: structured-sft, data: validation, checked: true }
  settings: { limit: 1000, epochs: 2 }
- name: columns
  <<: *short
  settings: &columns { limit: 1000, epochs: 2, derivedFields: 2, maskAssisted: true, promptsPerStep: 6 }
- name: more-pixels
  <<: *short
  settings: { <<: *columns, maxPixels: 2097152 }
- name: tills
  <<: *short
  settings: { <<: *columns, tillPages: 40 }
- name: unseen-grpo
  <<: *short
  coldStart: tills
  settings: { stage: grpo, limit: 1, epochs: 1, tillPages: 20 }
