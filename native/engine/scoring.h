// Log-probabilities of given completions, and the backward pass of any loss on them.
#pragma once

#include "engine/batches.h"
#include "engine/layout.h"

namespace dochop {

// None of these changes a result beyond rounding, except dropout.
struct Batching {
  int64_t rows = 2048;  // distinct tokens in a micro-batch
  bool checkpointing = false;
  float dropout = 0;
  uint64_t dropout_key = 0;
  int64_t stretch = 1;  // as in Pass
};

using Logprobs = std::vector<float>;

struct Scored {
  std::vector<Logprobs> logprobs;  // of each sample's chosen tokens
  double loss = 0;
  int64_t rows = 0;  // computed, over all micro-batches
  double count = 0;  // the tokens, completions or pairs that the loss is a mean over
};

// One sample's term of a loss that is a sum over samples. `so_far` covers at least the sample's own micro-batch.
using LossTerm = std::function<Tensor(size_t sample, const Tensor& logprobs, const Scored& so_far)>;

Scored score(const Model& model, const Adapter* adapter, const std::vector<Sample>& samples,
             const ops::Distribution& distribution, const Batching& batching);

// Also leaves the loss's gradient in the adapter.
Scored backpropagate(const Model& model, Adapter& adapter, const std::vector<Sample>& samples,
                     const ops::Distribution& distribution, const Batching& batching, const LossTerm& term);

// Each prompt's last hidden state at unit length: [prompts, width], float.
Tensor embed(const Model& model, const Adapter* adapter, const std::vector<Prompt>& prompts, const Batching& batching);

}  // namespace dochop
