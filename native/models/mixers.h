// The layers that carry information between tokens: softmax attention and Gated DeltaNet.
#pragma once

#include "models/pass.h"
#include "models/spec.h"

namespace dochop {

class Mixer {
 public:
  // `module` is the decoder layer's name.
  static std::unique_ptr<Mixer> load(Weights& weights, const DecoderSpec& spec, const std::string& module,
                                     int64_t layer);

  virtual ~Mixer() = default;

  // input.residual + mix(input.normed)
  virtual Tensor operator()(const ops::Norm::Fork& input, const Pass& pass) const = 0;
};

}  // namespace dochop
