// From logits to tokens and log-probabilities. Sampling and training go through the same Distribution.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

struct Distribution {
  float temperature = 1;  // 0 takes the likeliest token, and reports its probability at 1
  int64_t top_k = 0;      // 0 keeps every token
  float top_p = 1;        // applied after top_k
  Tensor banned = {};     // ids (int64) that can never be drawn; their logits are overwritten in place
};

struct Draws {
  Tensor tokens, logprobs;

  static Draws join(const std::vector<Draws>& parts);
};

// Draw i comes from the float logits[rows[i]] by the Gumbel-max rule, with noise that only keys[i] decides.
// Unlike a search of the cumulative sum, it rarely changes when the logits do in their last bits.
Draws sample(const Tensor& logits, const Tensor& rows, const Tensor& keys, const Distribution& distribution);

struct Scores {
  Tensor logprobs;
  Tensor d_logits;  // of each row's log-probability
};

// Each row's log-probability of its target, which always counts as within top_k and top_p.
// The gradient is computed only if its type is given.
Scores score(const Tensor& logits, const Tensor& targets, const Distribution& distribution,
             std::optional<at::ScalarType> gradient_dtype);

// Floats of [keys, width]: 0 with probability `rate`, else 1 / (1 - rate). A row depends on its key (int64) and `salt`
// alone.
Tensor dropout_mask(const Tensor& keys, uint64_t salt, int64_t width, float rate);

}  // namespace dochop::ops
