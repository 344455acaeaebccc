// The two ends of an update: groups' advantages, and AdamW.
#pragma once

#include "ops/cuda/values.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kAdamThreads = 256;

// A warp takes a group. Measured from the first reward, equal rewards cancel without rounding.
__global__ void advantages_kernel(const int64_t* bounds, const double* rewards, double* out) {
  const int64_t begin = bounds[blockIdx.x], end = bounds[blockIdx.x + 1], count = end - begin;
  const auto sum = [&](const auto& term) {
    double total = 0;
    for (int64_t i = begin + lane(); i < end; i += kWarp) total += term(rewards[i] - rewards[begin]);
    return over_lanes(total);
  };
  const double mean = sum([](double reward) { return reward; }) / count;
  const double squares = sum([&](double reward) { return (reward - mean) * (reward - mean); });
  const double deviation = count > 1 ? sqrt(squares / (count - 1)) : 0;
  for (int64_t i = begin + lane(); i < end; i += kWarp)
    out[i] = (rewards[i] - rewards[begin] - mean) / (deviation + 1e-4);
}

// All of an adapter's tensors lie in one, so this is one launch.
__global__ void adamw_kernel(AdamW job) {
  const int64_t i = int64_t{blockIdx.x} * kAdamThreads + threadIdx.x;
  if (i >= job.count) return;
  const float gradient = job.gradient[i] * job.clip;
  const float mean = job.means[i] += job.mean_rate * (gradient - job.means[i]);
  const float square = job.squares[i] += job.square_rate * (gradient * gradient - job.squares[i]);
  job.weights[i] = job.weights[i] * job.shrink - job.step_size * mean / (sqrtf(square) * job.root_scale + job.epsilon);
}

}  // namespace dochop::cuda::DOCHOP_TARGET
