// Which form of an operation runs. Each has a plain ATen reference, which is its specification and runs on any
// device, and fused kernels for the CPU, for CUDA, or for both.
#pragma once

#include <bitset>
#include <functional>

#include "ops/cuda/kernels.h"
#include "ops/tensor.h"

namespace dochop::ops {

// What can be replaced by its reference on a GPU.
enum class Kernel {
  kMatmul,
  kNorm,
  kGate,
  kRotate,
  kConvolve,
  kPromptAttention,
  kDecodeAttention,
  kDeltaRule,
  kDeltaStep,
  kSoftmax,
  kDropout,
  kAdvantages,
  kAdamW,
  kGraphs,
};
constexpr std::array kKernelNames = {
    "matmul",     "norm",    "gate",    "rotate",     "convolve", "prompt-attention", "decode-attention", "delta-rule",
    "delta-step", "softmax", "dropout", "advantages", "adamw",    "graphs",
};
using KernelSet = std::bitset<kKernelNames.size()>;

// Sequences laid end to end: sequence i is the rows [bounds[i], bounds[i + 1]).
struct Sequences {
  Tensor bounds;  // int32
  int64_t longest = 0;
};

using Work = std::function<Tensor()>;

// Our CUDA kernels, and the three things that only libtorch's CUDA build can do. Tests supply one that runs on the
// host.
struct Gpu {
  cuda::Kernels kernels;
  // Flash attention within each sequence, causal from the lower right. Differentiable.
  Tensor (*flash)(const Tensor& q, const Tensor& k, const Tensor& v, const Sequences& queries, const Sequences& keys);
  // base + a · b as floats, from bfloat16 factors. `base` may be undefined.
  Tensor (*wide_product)(const Tensor& base, const Tensor& a, const Tensor& b);
  // Records `work`, without running it. The result repeats the same launches on the same addresses.
  Work (*capture)(Work work);

  KernelSet distrusted = {};
};

// Null where the device is a CPU with no stand-in, or the build has no CUDA kernels.
Gpu* gpu_of(at::Device device);

// These are null, or false, where the reference is to run.
const Gpu* gpu_for(Kernel kernel, at::Device device);
const raw::Kernels* kernels_for(Kernel kernel, at::Device device);
bool uses_cpu_kernels(at::Device device);

// While one lives, this thread runs the references, or treats the CPU as `stand_in`.
class Override {
 public:
  static Override references() { return Override({true, current_.stand_in}); }
  static Override stand_in(Gpu& gpu) { return Override({false, &gpu}); }
  Override(const Override&) = delete;
  ~Override() { current_ = outer_; }

  struct Choice {
    bool references;
    Gpu* stand_in;
  };
  static const Choice& current() { return current_; }

 private:
  explicit Override(Choice choice) : outer_(std::exchange(current_, choice)) {}

  static inline thread_local Choice current_{};
  Choice outer_;
};

}  // namespace dochop::ops
