// The tensor type, and how operations choose between their two forms.
// Each has a plain ATen reference, which is its specification and runs on any device, and a fused CPU kernel.
#pragma once

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <vector>

#include "error.h"

namespace dochop {

using at::Tensor;
using Tensors = std::vector<Tensor>;

// A copy of `values` on `device`.
template <class T>
Tensor to_tensor(const std::vector<T>& values, at::Device device) {
  return at::from_blob(const_cast<T*>(values.data()), {std::ssize(values)}, c10::CppTypeToScalarType<T>::value)
      .to(at::TensorOptions(device), /*non_blocking=*/false, /*copy=*/true);
}

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor values = tensor.detach().to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  return {values.const_data_ptr<T>(), values.const_data_ptr<T>() + values.numel()};
}

namespace ops {

// Tests and benchmarks set this to run the references on a CPU.
inline bool references_only = false;

inline bool has_kernels(const Tensor& tensor) { return tensor.is_cpu() && !references_only; }

}  // namespace ops
}  // namespace dochop
