// The CUDA kernels' interface. Every pointer is to the GPU's memory, and every call only queues work on stream().
#pragma once

#include "ops/raw.h"

namespace dochop::cuda {

using namespace raw;

// Tensor-core kernels read 8 values at once: their widths, strides and starts must be multiples of this.
constexpr int64_t kVector = 8;
constexpr int64_t kMostMatmulRows = 32;
constexpr int64_t kMostHeadWidth = 256;
constexpr int64_t kAttentionLanes = 32;  // the pairs of query and head in a block
constexpr int64_t kMostAttentionParts = 32;
constexpr int64_t kMostDeltaWidth = 128, kMostDeltaTaps = 4;

// The tokens [begin, end), which start from run `parent`'s state, else from `initial`, else from zero.
// States are [value_heads, key_width, value_width].
struct DeltaRun {
  int64_t begin, end, parent;
  const float* initial;
  float* final;   // may be null
  float* branch;  // scratch for a run with a child that does not follow it at once; null otherwise
};

struct Delta {
  int64_t tokens, key_heads, value_heads, key_width, value_width, run_count;
  const DeltaRun* runs;
  Heads q, k;                     // floats, and normalised already
  const float *log_decay, *beta;  // [tokens, value_heads]
  Heads errors;                   // v - Sᵀk, which the forward pass leaves for the backward pass; may be null
};

struct DeltaGradient {
  Heads out, q, k, v;  // out: floats; q and k: one per value head
  float *log_decay, *beta;
  Heads writes, written_keys;  // scratch, shaped as v and as k
  float* run_sums;             // scratch: [runs, value_heads], zeroed
};

// A row's states, each for all layers. A null `before` is zero, and a null `after` is not kept.
struct DeltaLink {
  int64_t continues;  // from the row before, so that it has no `before` of its own
  const float* memory_before;
  void* tail_before;
  float* memory_after;
  void* tail_after;
};

// All of a Gated DeltaNet layer between its two projections. ops/delta_net.h has the shapes.
struct DeltaStep {
  int64_t rows, key_heads, value_heads, key_width, value_width, taps, layer;
  const DeltaLink* links;
  Rows projected, out;
  const float *filter, *decay_rate, *step_bias, *norm;
  float epsilon;
};

struct AdamW {
  int64_t count;
  float *weights, *means, *squares;
  const float* gradient;
  float clip, shrink;  // multiply the gradient and the weights first
  float mean_rate, square_rate, step_size, root_scale, epsilon;
};

struct Kernels {
  raw::Kernels common;
  void (*matmul)(const Matmul&);                            // x and side_x have the weights' type
  void (*attend)(const Attention&, const AttentionParts&);  // over a cache, with no gradient
  void (*delta)(const Delta&, Heads v, Heads out);          // v: floats
  void (*delta_backward)(const Delta&, const DeltaGradient&);
  void (*delta_step)(const DeltaStep&);
  void (*advantages)(int64_t groups, const int64_t* bounds, const double* rewards, double* out);
  void (*adamw)(const AdamW&);
};

// The cudaStream_t to launch on.
void* stream();

// Throws if a launch returned this cudaError_t.
void check_launch(int status);

}  // namespace dochop::cuda
