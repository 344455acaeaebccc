// Operations on each token's own values. All compute in float, and are differentiable in their activations.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

// Over the last dimension: LayerNorm with a bias, RMSNorm with an undefined one. The weights are float.
Tensor norm(const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon, at::ScalarType dtype);

enum class Opening { kSilu, kSigmoid };

// x · opening(by), both [tokens, width]. With kSilu, this is SwiGLU.
Tensor gate(const Tensor& x, const Tensor& by, Opening opening);

struct Rotation {
  Tensor cos, sin;  // [tokens, pairs], float

  static Rotation by(const Tensor& angles) { return {angles.cos().contiguous(), angles.sin().contiguous()}; }
};

// Rotary positions on [tokens, heads, width]: value j turns with value j + pairs, and the rest stay.
Tensor rotate(const Tensor& x, const Rotation& rotation);

// A depthwise convolution, then SiLU. Output t reads the rows sources[t] (int32, -1 for zeros) of x, which lets it
// follow a tree's branches. The weight is float, [taps, width].
Tensor convolve(const Tensor& x, const Tensor& sources, const Tensor& weight);

}  // namespace dochop::ops
