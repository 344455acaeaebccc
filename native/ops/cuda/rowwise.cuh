// Kernels that make one pass over each token's values: norms, gates, rotary positions and the short convolution.
// A block takes a row. What it reads twice comes from L1 the second time.
#pragma once

#include "ops/cuda/values.cuh"

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kRowThreads = 512;

template <class... Parameters, class... Arguments>
void launch_rows(void (*kernel)(Parameters...), int64_t rows, int64_t width, const Arguments&... arguments) {
  launch(kernel, rows, threads_for(width, kRowThreads), arguments...);
}

struct Moments {
  float mean = 0, inverse_deviation;

  __device__ Moments(const Norm& job, Row x) {
    const auto average = [&](const auto& term) {
      float total = 0;
      each_vector(job.width, [&](int c, int n) {
        const Floats values = load(x + c, n, mean);
        each([&](int i) { total += term(values[i] - mean); });
      });
      return over_block(total) / job.width;
    };
    if (job.bias) mean = average([](float value) { return value; });
    inverse_deviation = 1 / sqrtf(average([](float value) { return value * value; }) + job.epsilon);
  }

  __device__ float standardise(float x) const { return (x - mean) * inverse_deviation; }
};

__global__ void __launch_bounds__(kRowThreads) norm_kernel(Norm job, Rows out, Rows copy) {
  const int row = blockIdx.x;
  const Moments moments(job, job.x[row]);
  each_vector(job.width, [&](int c, int n) {
    const Floats x = load(job.x[row] + c, n), weight = load(job.weight + c, n);
    const Floats bias = job.bias ? load(job.bias + c, n) : Floats{};
    store(out[row] + c, floats([&](int i) { return moments.standardise(x[i]) * weight[i] + bias[i]; }), n);
    if (copy) store(copy[row] + c, x, n);
  });
}

__global__ void __launch_bounds__(kRowThreads) norm_backward_kernel(Norm job, Rows d_out, Rows d_residual, Rows d_x) {
  const int row = blockIdx.x;
  const Moments moments(job, job.x[row]);
  const auto d_standard = [&](int c, int n) {
    const Floats d = load(d_out[row] + c, n), weight = load(job.weight + c, n);
    return floats([&](int i) { return d[i] * weight[i]; });
  };
  float total = 0, aligned = 0;
  each_vector(job.width, [&](int c, int n) {
    const Floats x = load(job.x[row] + c, n), d = d_standard(c, n);
    each([&](int i) { total += d[i], aligned += d[i] * moments.standardise(x[i]); });
  });
  const float shift = job.bias ? over_block(total) / job.width : 0, slope = over_block(aligned) / job.width;
  each_vector(job.width, [&](int c, int n) {
    const Floats x = load(job.x[row] + c, n), d = d_standard(c, n);
    Floats sum = d_residual ? load(d_residual[row] + c, n) : Floats{};
    each([&](int i) { sum[i] += (d[i] - shift - slope * moments.standardise(x[i])) * moments.inverse_deviation; });
    store(d_x[row] + c, sum, n);
  });
}

// A thread takes one vector, so that even decoding's few rows make many blocks.
constexpr int kGateThreads = 128;

__global__ void __launch_bounds__(kGateThreads) gate_kernel(Gate job, Rows out) {
  const int row = blockIdx.x, c = (blockIdx.y * kGateThreads + threadIdx.x) * kVector, n = job.width - c;
  if (n <= 0) return;
  const Floats x = load(job.x[row] + c, n), g = load(job.gate[row] + c, n);
  store(out[row] + c, floats([&](int i) { return x[i] * sigmoid(g[i]) * (job.silu ? g[i] : 1); }), n);
}

__global__ void __launch_bounds__(kRowThreads) gate_backward_kernel(Gate job, Rows d_out, Rows d_x, Rows d_gate) {
  const int row = blockIdx.x;
  each_vector(job.width, [&](int c, int n) {
    const Floats x = load(job.x[row] + c, n), g = load(job.gate[row] + c, n), d = load(d_out[row] + c, n);
    const auto slope = [&](float by) { return job.silu ? silu_slope(by) : sigmoid(by) * (1 - sigmoid(by)); };
    store(d_x[row] + c, floats([&](int i) { return d[i] * sigmoid(g[i]) * (job.silu ? g[i] : 1); }), n);
    store(d_gate[row] + c, floats([&](int i) { return d[i] * x[i] * slope(g[i]); }), n);
  });
}

// A warp takes a head.
__device__ inline void rotate_head(const Rotate& job, int token, int head) {
  const Row x = job.x.at(token, head), y = job.out.at(job.slots ? job.slots[token] : token, head);
  const int pairs = job.pairs;
  const float scale = job.weight ? Moments({1, job.width, {}, nullptr, nullptr, job.epsilon}, x).inverse_deviation : 1;
  const auto normed = [&](int c, int n) {
    const Floats values = load(x + c, n), weight = job.weight ? load(job.weight + c, n) : Floats{};
    return floats([&](int i) { return job.weight ? values[i] * scale * weight[i] : values[i]; });
  };
  each_vector(pairs, [&](int c, int n) {
    const Floats a = normed(c, n), b = normed(pairs + c, n);
    const Floats cos = load(job.cos + token * job.pairs + c, n), sin = load(job.sin + token * job.pairs + c, n);
    store(y + c, floats([&](int i) { return a[i] * cos[i] - b[i] * sin[i] * job.direction; }), n);
    store(y + (pairs + c), floats([&](int i) { return b[i] * cos[i] + a[i] * sin[i] * job.direction; }), n);
  });
  each_vector(job.width - 2 * pairs, [&](int c, int n) { store(y + (2 * pairs + c), normed(2 * pairs + c, n), n); });
}

__global__ void rotate_kernel(Rotate job) { rotate_head(job, blockIdx.x, blockIdx.y); }

__global__ void remember_kernel(Remember job) {
  const int token = blockIdx.x, head = blockIdx.y, kv_head = head - job.q.heads;
  if (kv_head < 0) rotate_head(job.q, token, head);
  else if (kv_head < job.k.heads) rotate_head(job.k, token, kv_head);
  else rotate_head(job.v, token, kv_head - job.k.heads);
}

// Calls work(source, weight) for each tap of this block's token that has a source.
template <class Work>
__device__ __forceinline__ void each_tap(const Convolve& job, int c, int n, const Work& work) {
  for (int tap = 0; tap < job.taps; ++tap) {
    const int32_t source = job.sources[blockIdx.x * job.taps + tap];
    if (source >= 0) work(source, load(job.weight + tap * job.width + c, n));
  }
}

__device__ inline Floats filter(const Convolve& job, int c, int n) {
  Floats total{};
  each_tap(job, c, n, [&](int source, Floats weight) {
    const Floats x = load(job.x[source] + c, n);
    each([&](int i) { total[i] += weight[i] * x[i]; });
  });
  return total;
}

__global__ void __launch_bounds__(kRowThreads) convolve_kernel(Convolve job, Rows out) {
  each_vector(job.width, [&](int c, int n) {
    const Floats y = filter(job, c, n);
    store(out[blockIdx.x] + c, floats([&](int i) { return silu(y[i]); }), n);
  });
}

// Tokens share sources, so the sums are atomic. Those coalesce only if neighbouring lanes take neighbouring channels.
__global__ void __launch_bounds__(kRowThreads) convolve_backward_kernel(Convolve job, Rows d_out, Rows d_x) {
  for (int c = threadIdx.x; c < job.width; c += blockDim.x) {
    const float d = load(d_out[blockIdx.x] + c) * silu_slope(filter(job, c, 1)[0]);
    each_tap(job, c, 1,
             [&](int source, Floats weight) { atomicAdd(static_cast<float*>(d_x[source].data) + c, d * weight[0]); });
  }
}

}  // namespace dochop::cuda::DOCHOP_TARGET
