// The CPU kernels' interface. isa.cpp is compiled once for each instruction set, and kernels() picks among the results
// at run time.
#pragma once

#include "ops/raw.h"

namespace dochop::cpu {

using namespace raw;

struct AttentionGradient {
  Heads out, q;
  int64_t parts, padded_width;
  float *k, *v;  // [parts, kv_heads, keys, padded_width], zeroed; the caller sums the parts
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

struct Kernels {
  const char* name;
  int64_t panel;
  raw::Kernels common;

  // `source` is [outputs, inputs], or [inputs, outputs] when `transposed`.
  void (*pack)(Rows source, bool transposed, Packed out);
  void (*transpose)(Packed source, Packed out);
  void (*unpack_rows)(Packed source, const int64_t* rows, int64_t count, float* out);
  void (*matmul)(const Matmul&);

  void (*attend)(const Attention&, const AttentionParts&);
  void (*attend_backward)(const Attention&, const AttentionGradient&);

  void (*delta)(const Delta&, Heads out);
  void (*delta_backward)(const Delta&, Heads d_out, const DeltaTensors& d_in);  // q and k: one per value head
};

// The fastest kernels that this processor runs, or those that the DOCHOP_ISA environment variable names.
const Kernels& kernels();

int thread_count();

// Calls work(context, i) for each i below `count`, handing out items as threads fall free.
void run_parallel(int64_t count, void (*work)(const void* context, int64_t item), const void* context);

// The calling thread's buffer, 64-byte aligned and valid until it next asks.
void* thread_buffer(size_t bytes);

}  // namespace dochop::cpu
