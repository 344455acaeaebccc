// Weights, stored as the device reads them fastest, and products with them.
#pragma once

#include "ops/tensor.h"

namespace dochop::ops {

class Matrix;

// What happens to a product before it is written, in this order. Undefined parts are left out.
struct Epilogue {
  Tensor side_x = {};  // adds side_x · sideᵀ: LoRA's second half
  const Matrix* side = nullptr;
  Tensor bias = {};   // float
  bool gelu = false;  // the tanh form
  Tensor residual = {};
};

// x · weightᵀ as `dtype`, with x first rounded to the weight's type. It records no gradient: see Linear.
Tensor matmul(const Tensor& x, const Matrix& weight, at::ScalarType dtype, const Epilogue& epilogue = {});

// An [outputs, inputs] matrix that is never written to.
class Matrix {
 public:
  Matrix() = default;
  // `values` as `dtype`: bfloat16 or float. Only a GPU's tensor may be shared instead of copied.
  Matrix(const Tensor& values, at::ScalarType dtype);

  int64_t outputs() const { return outputs_; }
  int64_t inputs() const { return inputs_; }
  at::ScalarType dtype() const { return storage_.scalar_type(); }

  Matrix transposed() const;
  // Outputs [begin, end), without a copy. `begin` must be a multiple of 32.
  Matrix slice(int64_t begin, int64_t end) const;
  // The rows that `indices` (int64) name, as floats.
  Tensor rows(const Tensor& indices) const;

 private:
  friend Tensor matmul(const Tensor&, const Matrix&, at::ScalarType, const Epilogue&);

  static Matrix empty_packed(int64_t outputs, int64_t inputs, at::ScalarType dtype);
  bool is_packed() const { return storage_.dim() == 3; }
  auto packed() const;

  Tensor storage_;  // [outputs, inputs], or [panels, steps, a panel's words] as raw::Packed describes
  int64_t outputs_ = 0, inputs_ = 0;
};

}  // namespace dochop::ops
