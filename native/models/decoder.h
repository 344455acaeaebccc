// The one decoder, assembled from a spec: Llama, Qwen3 and Qwen3.5 differ only in their mixers' options.
#pragma once

#include "models/mixers.h"
#include "ops/softmax.h"

namespace dochop {

class Decoder {
 public:
  Decoder(Weights& weights, const DecoderSpec& spec);

  // The final hidden states of the wanted rows. `pass` must outlive any backward pass through them.
  Tensor operator()(Pass& pass) const;

  // Float, [rows, vocabulary].
  Tensor logits(const Tensor& hidden) const { return ops::matmul(hidden, head_, at::kFloat); }

  // Each row's log-probability of its target. Differentiable, without ever holding the logits of all rows.
  Tensor logprobs(const Tensor& hidden, const Tensor& targets, const ops::Distribution& distribution) const;

 private:
  struct Layer {
    ops::Norm mixer_norm;
    std::unique_ptr<Mixer> mixer;
    ops::Norm mlp_norm;
    Linear gate_up, down;

    Tensor operator()(const Tensor& x, const Pass& pass) const;
  };

  Tensor through_head(const Tensor& d_logits) const;

  ops::Matrix embeddings_, head_;
  std::vector<Layer> layers_;
  ops::Norm norm_;
  Tensor frequencies_, axes_;
};

}  // namespace dochop
