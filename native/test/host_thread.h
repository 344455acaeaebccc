// Stands in for ops/cuda/thread.cuh, so that the CUDA kernels' own sources run on a CPU.
#pragma once

#include <bit>
#include <cstring>
#include <functional>

#include "ops/cuda/kernels.h"

#define DOCHOP_TARGET host
#define __global__ inline
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

namespace dochop::cuda::host {

struct dim3 {
  dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1) : x(across), y(down), z(deep) {}
  unsigned x, y, z;
};

inline dim3 gridDim, blockDim, blockIdx, threadIdx;
inline uint64_t blocks_started = 0;

// Calls `thread` for every thread of every block. Throws if a barrier or a warp's exchange can never complete.
void run_grid(dim3 blocks, int threads, const std::function<void()>& thread);

void __syncthreads();

// Waits until each lane of the warp has offered up to 32 bytes, and returns them all.
using Offer = unsigned char[32];
const Offer* gather_warp(const void* offer, size_t bytes);

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 blocks, int threads, const Arguments&... arguments) {
  run_grid(blocks, threads, [&] { kernel(arguments...); });
}

// Each block finds it full of NaNs.
template <class T>
T& shared() {
  static T value;
  static uint64_t block = 0;
  if (block != blocks_started) std::memset(&value, 0xff, sizeof(T));
  block = blocks_started;
  return value;
}

template <class T>
T exchange(T value, int mask) {
  std::memcpy(&value, gather_warp(&value, sizeof(T))[threadIdx.x % 32 ^ mask], sizeof(T));
  return value;
}

template <class T>
T read_once(const T* source) {
  return *source;
}

inline void atomicAdd(float* target, float value) { *target += value; }
inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }

uint32_t narrow(float low, float high);
void mma(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]);

}  // namespace dochop::cuda::host
