// AdamW with gradient clipping, over an adapter's flat tensors.
#pragma once

#include "models/adapter.h"
#include "ops/update.h"

namespace dochop {

struct AdamW {
  struct Step : ops::AdamStep {
    double max_gradient_norm;
  };

  // Applies the adapter's gradient, and returns its norm before clipping. If that is not finite, nothing changes.
  double step(Adapter& adapter, const Step& settings);

  Tensor& moments(const Adapter& adapter);

 private:
  Tensor moments_;  // [2, weights]: the running means of the gradient and of its square
};

}  // namespace dochop
