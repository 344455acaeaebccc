// AdamW with gradient clipping, over an adapter's flat tensors.
#pragma once

#include "models/adapter.h"

namespace dochop {

struct AdamW {
  struct Step {
    int64_t number;  // from 1
    double learning_rate, beta1, beta2, epsilon, weight_decay, max_gradient_norm;
  };

  // Applies the adapter's gradient, and returns its norm before clipping. If that is not finite, nothing changes.
  double step(Adapter& adapter, const Step& settings);

  Tensor& moments(const Adapter& adapter);

 private:
  Tensor moments_;  // [2, weights]: the running means of the gradient and of its square
};

}  // namespace dochop
