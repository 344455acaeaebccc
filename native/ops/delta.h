// The gated delta rule, Gated DeltaNet's recurrence, over a forest of token runs.
// For each token, a head's state S becomes exp(log_decay) S, then S + k · beta (v - Sᵀk)ᵀ; the output is Sᵀq.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

// The tokens [begin, end); the runs cover them all, in order. A run starts from the state that an earlier run `parent`
// left, or else from `initial`, or else from zeros. States are float, [value_heads, key_width, value_width].
struct Run {
  int64_t begin, end, parent = -1;
  Tensor initial = {};
  Tensor final = {};  // if defined, receives the state that the run leaves; it may be `initial`
};

// q and k are [tokens, key_heads, key_width], and are normalised here; v is [tokens, value_heads, value_width];
// log_decay and beta are float, [tokens, value_heads]. Runs that share a parent add their gradients into its state.
Tensor delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& log_decay, const Tensor& beta,
                  const std::vector<Run>& runs);

}  // namespace dochop::ops
