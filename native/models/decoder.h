// The one decoder, assembled from a spec: Llama, Qwen3 and Qwen3.5 differ only in their mixers' options.
#pragma once

#include "models/mixers.h"
#include "ops/softmax.h"

namespace dochop {

// Picture features for some of a pass's rows. features[0] replaces their embeddings, and features[i + 1] is added
// to them after layer i (Qwen3-VL's DeepStack).
struct Sights {
  Tensor rows;
  Tensors features;
};

class Decoder {
 public:
  Decoder(Weights& weights, const DecoderSpec& spec);

  // `positions` is [rows, 3]: time, row and column.
  ops::Rotation rotation(const Tensor& positions) const;

  // The final hidden states of the rows `wanted`. With `checkpointing`, the backward pass recomputes each layer.
  Tensor operator()(const Tensor& tokens, const Sights& sights, const Pass& pass, const Tensor& wanted,
                    bool checkpointing) const;

  // Float, [rows, vocabulary].
  Tensor logits(const Tensor& hidden) const { return ops::matmul(hidden, head_, at::kFloat); }

  // Each row's log-probability of its target. Differentiable, without ever holding the logits of all rows.
  Tensor logprobs(const Tensor& hidden, const Tensor& targets, const ops::Distribution& distribution) const;

 private:
  struct Layer {
    Norm mixer_norm;
    std::unique_ptr<Mixer> mixer;
    Norm mlp_norm;
    Linear gate_up, down;

    Tensor operator()(const Tensor& x, const Pass& pass) const;
  };

  Tensor through_head(const Tensor& d_logits) const;

  ops::Matrix embeddings_, head_;
  std::vector<Layer> layers_;
  Norm norm_;
  Tensor frequencies_, axes_;
};

}  // namespace dochop
