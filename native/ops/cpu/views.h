// Tensors as the kernels see them.
#pragma once

#include "ops/cpu/kernels.h"
#include "ops/tensor.h"

namespace dochop::cpu {

// Kernels take any strides but the last.
inline Tensor dense(const Tensor& tensor) { return tensor.stride(-1) == 1 ? tensor : tensor.contiguous(); }

inline Row start(const Tensor& tensor) {
  const bool half = tensor.scalar_type() == at::kBFloat16;
  TORCH_INTERNAL_ASSERT((half || tensor.scalar_type() == at::kFloat) &&
                        (tensor.stride(-1) == 1 || tensor.size(-1) == 1));
  return {tensor.data_ptr(), half};
}

// An undefined tensor gives null, here and in floats().
inline Rows rows(const Tensor& tensor) { return tensor.defined() ? Rows{start(tensor), tensor.stride(0)} : Rows{}; }

inline Heads heads(const Tensor& tensor) { return {start(tensor), tensor.stride(0), tensor.stride(1)}; }

inline float* floats(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }

}  // namespace dochop::cpu
