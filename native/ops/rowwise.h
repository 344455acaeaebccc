// Operations on each token's own values. All compute in float, and are differentiable in their activations.
#pragma once

#include "ops/autograd.h"

namespace dochop::ops {

// Over the last dimension: LayerNorm with a bias, RMSNorm with an undefined one.
struct Norm {
  Tensor weight, bias;  // float
  float epsilon;
  at::ScalarType dtype;  // of the result

  Tensor operator()(const Tensor& x) const;

  // A branch leaves the residual stream [tokens, width]. Add its result to `residual`, not to the stream itself: the
  // backward pass then sums the two gradients inside the norm's kernel. Training keeps the stream only as `dtype`.
  struct Fork {
    Tensor residual;
    Activation normed;
  };
  Fork fork(const Tensor& stream) const;
};

enum class Opening { kSilu, kSigmoid };

// x · opening(by), both [tokens, width]. With kSilu, this is SwiGLU.
Tensor gate(const Tensor& x, const Tensor& by, Opening opening);

// A depthwise convolution, then SiLU. Output t reads the rows sources[t] (int32, -1 for zeros) of x, which lets it
// follow a tree's branches. The weight is float, [taps, width].
Tensor convolve(const Tensor& x, const Tensor& sources, const Tensor& weight);

}  // namespace dochop::ops
