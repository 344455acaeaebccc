// The tensor type, and the way between it and the host's vectors.
#pragma once

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <vector>

#include "error.h"

namespace dochop {

using at::Tensor;
using Tensors = std::vector<Tensor>;

// A copy of a CPU tensor on `device`. From pinned memory, a GPU takes it without the host waiting.
inline Tensor send(const Tensor& tensor, at::Device device) {
  return device.is_cpu() ? tensor.clone() : tensor.pin_memory().to(at::TensorOptions(device), /*non_blocking=*/true);
}

template <class T>
Tensor to_tensor(const std::vector<T>& values, at::Device device) {
  return send(at::from_blob(const_cast<T*>(values.data()), {std::ssize(values)}, c10::CppTypeToScalarType<T>::value),
              device);
}

// Structs of 8-byte fields, as [structs, fields], for a kernel to read.
template <class T>
Tensor to_table(const std::vector<T>& rows, at::Device device) {
  return send(at::from_blob(const_cast<T*>(rows.data()), {std::ssize(rows), sizeof(T) / 8}, at::kLong), device);
}

// The host waits for the device here.
template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor values = tensor.detach().to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  return {values.const_data_ptr<T>(), values.const_data_ptr<T>() + values.numel()};
}

}  // namespace dochop
