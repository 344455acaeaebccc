// The two ends of an update: groups' advantages, and AdamW's arithmetic.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

// (reward - mean) / (unbiased deviation + 1e-4) within each group, and exactly 0 where its rewards are all equal.
// `rewards` is double. Group i is [bounds[i], bounds[i + 1]), and is not empty.
Tensor advantages(const Tensor& rewards, const std::vector<int64_t>& bounds);

struct AdamStep {
  int64_t number;  // from 1
  double learning_rate, beta1, beta2, epsilon, weight_decay;
};

// In place, with `clip` times the gradient, which it may overwrite. `moments` is [2, weights]: the running means of
// the gradient and of its square.
void adamw(const Tensor& weights, const Tensor& gradient, double clip, const Tensor& moments, const AdamStep& step);

}  // namespace dochop::ops
