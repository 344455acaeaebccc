// Loads, stores, sums and the arithmetic that the kernels share.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#include "ops/cuda/thread.cuh"
#endif

namespace dochop::cuda::DOCHOP_TARGET {

constexpr int kWarp = 32;
constexpr float kLog2E = 1.4426950408889634f;

DOCHOP_INLINE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Whole warps, enough to give each thread one vector of a row, but at most `most`.
inline int threads_for(int64_t width, int64_t most) {
  const int64_t threads = divide_up(width, kVector * kWarp) * kWarp;
  return threads < most ? threads : most;
}

__device__ inline int lane() { return threadIdx.x % kWarp; }
__device__ inline int warp() { return threadIdx.x / kWarp; }

__device__ inline float low_half(uint32_t pair) { return __uint_as_float(pair << 16); }
__device__ inline float high_half(uint32_t pair) { return __uint_as_float(pair & 0xffff0000); }

__device__ inline float load(Row row) {
  return row.half ? low_half(*static_cast<const uint16_t*>(row.data)) : *static_cast<const float*>(row.data);
}

// With no branch, so that several can be in flight at once.
__device__ inline float load_if(bool exists, Row row) {
  const uint16_t half = exists && row.half ? *static_cast<const uint16_t*>(row.data) : 0;
  const float whole = exists && !row.half ? *static_cast<const float*>(row.data) : 0;
  return low_half(half) + whole;
}

__device__ inline void store(Row row, float value) {
  if (row.half) *static_cast<uint16_t*>(row.data) = narrow(value, 0);
  else *static_cast<float*>(row.data) = value;
}

// Consecutive values, which move 16 bytes at a time.
template <int Count>
struct alignas(16) Several {
  float values[Count];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};
using Quad = Several<4>;
using Floats = Several<kVector>;
struct alignas(16) Halves {
  uint32_t pairs[kVector / 2];
};

// Calls work(i) for each i below Count, unrolled, so that the arrays which it indexes stay in registers.
template <int Count = kVector, class Work>
__device__ __forceinline__ void each(const Work& work) {
#pragma unroll
  for (int i = 0; i < Count; ++i) work(i);
}

template <class Value>
__device__ __forceinline__ Floats floats(const Value& value) {
  Floats result;
  each([&](int i) { result[i] = value(i); });
  return result;
}

__device__ inline Floats widen(Halves halves) {
  return floats([&](int i) { return i % 2 ? high_half(halves.pairs[i / 2]) : low_half(halves.pairs[i / 2]); });
}

__device__ inline Halves narrow(Floats values) {
  Halves halves;
  each<kVector / 2>([&](int i) { halves.pairs[i] = narrow(values[2 * i], values[2 * i + 1]); });
  return halves;
}

__device__ inline bool is_whole_vector(Row row, int count) {
  return count >= kVector && reinterpret_cast<uintptr_t>(row.data) % 16 == 0;
}

// The next vector of a row that has `count` values left; the rest is `filler`.
__device__ inline Floats load(Row row, int count, float filler = 0) {
  if (!is_whole_vector(row, count)) return floats([&](int i) { return i < count ? load(row + i) : filler; });
  return row.half ? widen(*static_cast<const Halves*>(row.data)) : *static_cast<const Floats*>(row.data);
}

__device__ inline Floats load(const float* values, int count) { return load(Row{const_cast<float*>(values)}, count); }

__device__ inline void store(Row row, Floats values, int count) {
  if (!is_whole_vector(row, count)) {
    each([&](int i) {
      if (i < count) store(row + i, values[i]);
    });
  } else if (row.half) {
    *static_cast<Halves*>(row.data) = narrow(values);
  } else {
    *static_cast<Floats*>(row.data) = values;
  }
}

// Calls work(column, values left) on this thread's share of a row's vectors.
template <class Work>
__device__ __forceinline__ void each_vector(int width, const Work& work) {
  for (int column = threadIdx.x * kVector; column < width; column += blockDim.x * kVector) work(column, width - column);
}

struct Add {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
};

// Over each run of `Lanes` neighbours, which all get the result.
template <int Lanes = kWarp, class T, class Combine = Add>
__device__ inline T over_lanes(T value, Combine combine = {}) {
#pragma unroll
  for (int mask = Lanes / 2; mask > 0; mask /= 2) value = combine(value, exchange(value, mask));
  return value;
}

template <class T>
struct PerWarp {
  T values[kWarp];
};

// Over the block, in an order that never changes.
template <class T, class Combine = Add>
__device__ inline T over_block(T value, Combine combine = {}) {
  value = over_lanes(value, combine);
  if (blockDim.x == kWarp) return value;
  T* const partials = shared<PerWarp<T>>().values;
  __syncthreads();  // until the last such result has been read
  if (lane() == 0) partials[warp()] = value;
  __syncthreads();
  value = partials[0];
  for (unsigned other = 1; other < blockDim.x / kWarp; ++other) value = combine(value, partials[other]);
  return value;
}

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ inline float silu(float x) { return x * sigmoid(x); }
__device__ inline float silu_slope(float x) { return sigmoid(x) * (1 + x * (1 - sigmoid(x))); }

// GELU's tanh form, through (1 + tanh u) / 2 = sigmoid(2u).
__device__ inline float gelu(float x) { return x * sigmoid(x * (1.59576912f + .0713548163f * x * x)); }

}  // namespace dochop::cuda::DOCHOP_TARGET
