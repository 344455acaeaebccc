// The CPU kernels' interface: raw pointers and sizes, with no libtorch in sight.
// isa.cpp is compiled once for each instruction set, and kernels() picks among the results at run time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dochop::cpu {

// Consecutive values, either bfloat16 (`half`) or float.
struct Row {
  void* data = nullptr;
  bool half = false;

  [[gnu::always_inline]] Row operator+(int64_t count) const {
    return {static_cast<char*>(data) + count * (half ? 2 : 4), half};
  }
};

struct Rows {
  Row first;
  int64_t stride = 0;

  [[gnu::always_inline]] Row operator[](int64_t row) const { return first + row * stride; }
};

// [tokens, heads, width]
struct Heads {
  Row first;
  int64_t token_stride = 0, head_stride = 0;

  [[gnu::always_inline]] Row at(int64_t token, int64_t head) const {
    return first + (token * token_stride + head * head_stride);
  }
};

// An [outputs, inputs] matrix as panels of Kernels::panel outputs, zero-padded. A panel lists, step by step along the
// inputs, one 32-bit word for each of its outputs: a float, or two bfloat16 values when `half`.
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

// A few queries cannot occupy every thread, so a cache's keys may be split too.
struct AttentionParts {
  int64_t count = 1;
  float *out = nullptr, *log_sums = nullptr;  // scratch: [count, queries, heads, width] and [count, queries, heads]
};

struct AttentionGradient {
  Heads out, q;
  int64_t parts, padded_width;
  float *k, *v;  // [parts, kv_heads, keys, padded_width], zeroed; the caller sums the parts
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

// Turns the pairs (j, j + pairs) of each head by `direction` times the token's angles.
struct Rotate {
  int64_t tokens, heads, width, pairs;
  Heads x, out;
  const float *cos, *sin;  // [tokens, pairs]
  float direction;
};

// silu(Σ_j weight[j] · x[sources[token][j]]), where a source of -1 is zero.
struct Convolve {
  int64_t tokens, taps, width;
  Rows x;
  const int32_t* sources;
  const float* weight;  // [taps, width]
};

// A run of at most kDeltaChunk tokens. It starts from chunk `parent`'s state, else from `initial`, else from zero.
struct DeltaChunk {
  int64_t begin, count, parent;
  const float* initial;  // [value_heads, key_width, value_width]
  float* final;          // likewise; may be null
};
constexpr int64_t kDeltaChunk = 32;
constexpr int64_t kDeltaAlignment = 16;  // both widths must be multiples of this

struct DeltaTensors {
  Heads q, k, v;
  float *log_decay, *beta;  // [tokens, value_heads]
};

struct Delta {
  int64_t key_heads, value_heads, key_width, value_width, chunk_count;
  const DeltaChunk* chunks;
  DeltaTensors in;
};

struct Logits {
  int64_t width;
  Rows rows;
  float temperature;
};

struct Kernels {
  const char* name;
  int64_t panel;
  bool native_half;  // the processor multiplies bfloat16 values itself

  // `source` is [outputs, inputs], or [inputs, outputs] when `transposed`.
  void (*pack)(Rows source, bool transposed, Packed out);
  void (*transpose)(Packed source, Packed out);
  void (*unpack_rows)(Packed source, const int64_t* rows, int64_t count, float* out);
  void (*matmul)(const Matmul&);

  void (*attend)(const Attention&, const AttentionParts&);
  void (*attend_backward)(const Attention&, const AttentionGradient&);

  void (*norm)(const Norm&, Rows out);
  void (*norm_backward)(const Norm&, Rows d_out, Rows d_x);
  void (*gate)(const Gate&, Rows out);
  void (*gate_backward)(const Gate&, Rows d_out, Rows d_x, Rows d_gate);
  void (*rotate)(const Rotate&);

  void (*convolve)(const Convolve&, Rows out);
  void (*convolve_backward)(const Convolve&, Rows d_out, Rows d_x);  // adds to d_x
  void (*delta)(const Delta&, Heads out);
  void (*delta_backward)(const Delta&, Heads d_out, const DeltaTensors& d_in);  // q and k: one per value head

  void (*sample)(const Logits&, int64_t draws, const int64_t* rows, const int64_t* keys, int64_t* tokens,
                 float* logprobs);
  void (*score)(const Logits&, int64_t rows, const int64_t* targets, float* logprobs, Rows d_logits);
};

// The fastest kernels that this processor runs, or those that the DOCHOP_ISA environment variable names.
const Kernels& kernels();

int thread_count();

// Calls work(context, i) for each i below `count`, handing out items as threads fall free.
void run_parallel(int64_t count, void (*work)(const void* context, int64_t item), const void* context);

// The calling thread's buffer, 64-byte aligned and valid until it next asks.
void* thread_buffer(size_t bytes);

}  // namespace dochop::cpu
