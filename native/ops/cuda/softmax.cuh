// Drawing a token from a row of logits, scoring a given one, and dropout's masks. A block takes a row.
#pragma once

#include "ops/cuda/values.cuh"
#include "ops/random.h"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kSoftmaxThreads = 1024;

// softmax(logits / temperature) for one row. The whole block must construct it.
class Softmax {
 public:
  __device__ Softmax(const Logits& logits, int64_t row)
      : logits_(logits.rows[row]),
        width_(logits.width),
        sharpness_(logits.temperature > 0 ? 1 / logits.temperature : 1) {
    float peak = -INFINITY, sum = 0;
    each_logit([&](int, float logit) { peak = fmaxf(peak, logit); });
    peak_ = over_block(peak, Larger{});
    each_logit([&](int, float logit) { sum += expf(score(logit)); });
    sum_ = over_block(sum);
  }

  __device__ float logprob(int64_t token) const { return score(load(logits_ + token)) - logf(sum_); }

  // The first token with the largest score, after Gumbel noise of -log(-log u) if there is a key.
  __device__ int winner(const int64_t* key) const {
    constexpr float kNoiseRange = 20;  // the noise lies within (-3, 17), so a score below -20 cannot win
    float best = -INFINITY;
    int token = 0;
    each_logit([&](int c, float logit) {
      float noisy = score(logit);
      if (!(noisy > -kNoiseRange)) return;
      if (key) noisy -= logf(-logf(unit_interval(float(random_bits(uint32_t(c), *key)))));
      if (noisy > best) best = noisy, token = c;
    });
    return -over_block(best == over_block(best, Larger{}) ? -token : -width_, Larger{});
  }

  // d logprob(token) / d logits
  __device__ void differentiate(int token, Row out) const {
    const float factor = -sharpness_ / sum_, own = -expm1f(logprob(token)) * sharpness_;
    each_vector(width_, [&](int c, int n) {
      const Floats logits = load(logits_ + c, n);
      store(out + c, floats([&](int i) { return c + i == token ? own : expf(score(logits[i])) * factor; }), n);
    });
  }

 private:
  __device__ float score(float logit) const { return (logit - peak_) * sharpness_; }

  template <class Work>
  __device__ __forceinline__ void each_logit(const Work& work) const {
    each_vector(width_, [&](int c, int n) {
      const Floats logits = load(logits_ + c, n, -INFINITY);
      each([&](int i) { work(c + i, logits[i]); });
    });
  }

  Row logits_;
  int width_;
  float sharpness_, peak_ = 0, sum_ = 0;
};

__global__ void __launch_bounds__(kSoftmaxThreads)
    sample_kernel(Logits logits, const int64_t* rows, const int64_t* keys, int64_t* tokens, float* logprobs) {
  const int draw = blockIdx.x;
  const Softmax softmax(logits, rows[draw]);
  const int token = softmax.winner(logits.temperature > 0 ? keys + draw : nullptr);
  if (threadIdx.x == 0) tokens[draw] = token, logprobs[draw] = softmax.logprob(token);
}

__global__ void __launch_bounds__(kSoftmaxThreads)
    score_kernel(Logits logits, const int64_t* targets, float* logprobs, Rows d_logits) {
  const int row = blockIdx.x;
  const Softmax softmax(logits, row);
  if (threadIdx.x == 0) logprobs[row] = softmax.logprob(targets[row]);
  if (d_logits) softmax.differentiate(targets[row], d_logits[row]);
}

__global__ void __launch_bounds__(kSoftmaxThreads) dropout_kernel(Dropout job, float* out) {
  const uint64_t key = subkey(job.keys[blockIdx.x], job.salt);
  each_vector(job.width, [&](int c, int n) {
    store(Row{out + blockIdx.x * job.width + c},
          floats([&](int i) { return random_bits(uint32_t(c + i), key) < job.threshold ? 0 : job.kept; }), n);
  });
}

}  // namespace dochop::cuda::DOCHOP_TARGET
