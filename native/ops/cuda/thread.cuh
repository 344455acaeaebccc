// All that the kernels use of CUDA itself. test/host_thread.h stands in for this file, to run them on a CPU.
#pragma once

#include <cuda_runtime.h>

#include "ops/cuda/kernels.h"

#define DOCHOP_TARGET card

namespace dochop::cuda::DOCHOP_TARGET {

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 blocks, int threads, const Arguments&... arguments) {
  kernel<<<blocks, threads, 0, static_cast<cudaStream_t>(stream())>>>(arguments...);
  check_launch(cudaGetLastError());
}

// A block has one T. The compiler refuses a kernel whose total is above 48 KB, well inside sm_89's 99 KB.
template <class T>
__device__ inline T& shared() {
  static_assert(sizeof(T) <= 48 << 10);
  __shared__ T value;
  return value;
}

// The value of the lane whose number differs from this one's in the bits of `mask`. The whole warp must call it.
template <class T>
__device__ inline T exchange(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

// Whole 16-byte words that will not be read again, and so should be the first to leave the caches.
template <class T>
__device__ inline T read_once(const T* source) {
  T value;
#pragma unroll
  for (unsigned i = 0; i < sizeof(T) / 16; ++i) {
    const uint4 word = __ldcs(reinterpret_cast<const uint4*>(source) + i);
    memcpy(reinterpret_cast<char*>(&value) + 16 * i, &word, 16);
  }
  return value;
}

// Two floats as bfloat16, to the nearest and ties to even.
__device__ inline uint32_t narrow(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// A warp's c[16 × 8] += a[16 × 16] · b[16 × 8] in bfloat16, with the fragments of PTX's mma.m16n8k16.
__device__ inline void mma(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

}  // namespace dochop::cuda::DOCHOP_TARGET
