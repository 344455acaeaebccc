// Log-probabilities of given completions, and the backward pass of any loss on them.
#pragma once

#include "engine/layout.h"

namespace dochop {

struct Sample {
  const Prompt* prompt;
  const Reply* reply;
};

// None of these changes a result beyond rounding, except dropout.
struct Batching {
  int64_t rows = 2048;  // distinct tokens in a micro-batch
  bool checkpointing = false;
  float dropout = 0;
  uint64_t dropout_key = 0;
};

using Logprobs = std::vector<float>;

struct Scored {
  std::vector<Logprobs> logprobs;  // of each sample's chosen tokens
  double loss = 0;
  int64_t rows = 0;  // computed, over all micro-batches
};

// One sample's term of a loss that is a sum over samples.
using LossTerm = std::function<Tensor(size_t sample, const Tensor& logprobs)>;

Scored score(const Model& model, const Adapter* adapter, const std::vector<Sample>& samples,
             const ops::Distribution& distribution, const Batching& batching);

// Also leaves the loss's gradient in the adapter.
Scored backpropagate(const Model& model, Adapter& adapter, const std::vector<Sample>& samples,
                     const ops::Distribution& distribution, const Batching& batching, const LossTerm& term);

// Each prompt's last hidden state at unit length: [prompts, width], float.
Tensor embed(const Model& model, const Adapter* adapter, const std::vector<Prompt>& prompts, const Batching& batching);

}  // namespace dochop
