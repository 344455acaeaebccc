// Tensors as the kernels see them.
#pragma once

#include "ops/backend.h"

namespace dochop::raw {

// Kernels take any strides but the last.
inline Tensor dense(const Tensor& tensor) { return tensor.stride(-1) == 1 ? tensor : tensor.contiguous(); }

inline Row start(const Tensor& tensor) {
  const bool half = tensor.scalar_type() == at::kBFloat16;
  TORCH_INTERNAL_ASSERT((half || tensor.scalar_type() == at::kFloat) &&
                        (tensor.stride(-1) == 1 || tensor.size(-1) == 1));
  return {tensor.data_ptr(), half};
}

// An undefined tensor gives null in each of these.
inline Rows rows(const Tensor& tensor) { return tensor.defined() ? Rows{start(tensor), tensor.stride(0)} : Rows{}; }
inline Heads heads(const Tensor& tensor) {
  return tensor.defined() ? Heads{start(tensor), tensor.stride(0), tensor.stride(1)} : Heads{};
}
inline float* floats(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }
inline int32_t* ints(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<int32_t>() : nullptr; }
inline int64_t* longs(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<int64_t>() : nullptr; }

// Whether every row is made of whole, aligned vectors, as the tensor-core kernels need.
inline bool has_whole_vectors(const Tensor& tensor) {
  int64_t bits = tensor.size(-1) | tensor.storage_offset();
  for (const int64_t stride : tensor.strides().slice(0, tensor.dim() - 1)) bits |= stride;
  return tensor.stride(-1) == 1 && bits % cuda::kVector == 0;
}

}  // namespace dochop::raw
