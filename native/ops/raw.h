// What the CPU's and the GPU's kernels both take: raw pointers and sizes, with no libtorch in sight.
#pragma once

#include <cstddef>
#include <cstdint>

// Always inlined, because code for every instruction set and for the GPU includes these functions.
#ifdef __CUDACC__
#define DOCHOP_INLINE __host__ __device__ __forceinline__
#else
#define DOCHOP_INLINE [[gnu::always_inline]] inline
#endif

namespace dochop::raw {

// Consecutive values, either bfloat16 (`half`) or float.
struct Row {
  void* data = nullptr;
  bool half = false;

  DOCHOP_INLINE Row operator+(int64_t count) const { return {static_cast<char*>(data) + count * (half ? 2 : 4), half}; }
};

struct Rows {
  Row first;
  int64_t stride = 0;

  DOCHOP_INLINE Row operator[](int64_t row) const { return first + row * stride; }
  DOCHOP_INLINE explicit operator bool() const { return first.data; }
};

// [tokens, heads, width]
struct Heads {
  Row first;
  int64_t token_stride = 0, head_stride = 0;

  DOCHOP_INLINE Row at(int64_t token, int64_t head) const {
    return first + (token * token_stride + head * head_stride);
  }
};

// An [outputs, inputs] matrix. A GPU's lies row by row. A CPU's is cut into panels of cpu::Kernels::panel outputs,
// zero-padded, each listing step by step along the inputs one 32-bit word an output: a float, or two bfloat16 values.
struct Packed {
  void* data = nullptr;
  bool half = false;
  int64_t outputs = 0, inputs = 0;
};

// out = gelu?(x · weightᵀ + side_x · side_weightᵀ + bias) + residual. Null operands are left out.
struct Matmul {
  int64_t rows;
  Rows x;
  Packed weight;
  Rows side_x;
  Packed side_weight;
  const float* bias;
  bool gelu;
  Rows residual, out;
};

// Key j is row slots[j] (or j) of k and v, and is seen by the queries in [first[j], end[j]).
struct Attention {
  int64_t queries, keys, heads, kv_heads, width;
  Heads q, k, v, out;
  const int32_t *slots, *first, *end;
  float* log_sums;  // [queries, heads], base 2
};

// A few queries cannot occupy a whole processor, so a cache's keys are split too.
struct AttentionParts {
  int64_t count = 1;
  float *out = nullptr, *log_sums = nullptr;  // scratch: [count, queries, heads, width] and [count, queries, heads]
};

// LayerNorm with a bias, RMSNorm without.
struct Norm {
  int64_t rows, width;
  Rows x;
  const float *weight, *bias;
  float epsilon;
};

// x · sigmoid(gate), times gate again for `silu`.
struct Gate {
  int64_t rows, width;
  Rows x, gate;
  bool silu;
};

// For each head: RMSNorm if there is a weight, then the pairs (j, j + pairs) turn by `direction` times the token's
// angles. Token t goes to row slots[t] (or t) of `out`.
struct Rotate {
  int64_t tokens, heads, width, pairs;
  Heads x, out;
  const float *cos, *sin;  // [tokens, pairs]
  float direction = 1;
  const float* weight = nullptr;
  float epsilon = 0;
  const int32_t* slots = nullptr;
};

// Three such jobs on the same tokens, at once.
struct Remember {
  Rotate q, k, v;
};

// silu(Σ_j weight[j] · x[sources[token][j]]), where a source of -1 is zero.
struct Convolve {
  int64_t tokens, taps, width;
  Rows x;
  const int32_t* sources;
  const float* weight;  // [taps, width]
};

struct Logits {
  int64_t width;
  Rows rows;  // float
  float temperature;
};

// out[row][c] is 0 where random_bits(c, subkey(keys[row], salt)) is below `threshold`, and otherwise `kept`.
struct Dropout {
  int64_t rows, width;
  const int64_t* keys;
  uint64_t salt;
  uint32_t threshold;
  float kept;
};

// The kernels that have one form on every device.
struct Kernels {
  void (*norm)(const Norm&, Rows out, Rows copy);                             // `copy` of x may be null
  void (*norm_backward)(const Norm&, Rows d_out, Rows d_residual, Rows d_x);  // and so may the addend `d_residual`
  void (*gate)(const Gate&, Rows out);
  void (*gate_backward)(const Gate&, Rows d_out, Rows d_x, Rows d_gate);
  void (*rotate)(const Rotate&);
  void (*remember)(const Remember&);
  void (*convolve)(const Convolve&, Rows out);
  void (*convolve_backward)(const Convolve&, Rows d_out, Rows d_x);  // adds to d_x, which is float
  void (*sample)(const Logits&, int64_t draws, const int64_t* rows, const int64_t* keys, int64_t* tokens,
                 float* logprobs);
  void (*score)(const Logits&, int64_t rows, const int64_t* targets, float* logprobs, Rows d_logits);
  void (*dropout)(const Dropout&, float* out);
};

}  // namespace dochop::raw
