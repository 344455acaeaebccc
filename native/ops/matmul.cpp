#include "ops/matmul.h"

#include "ops/cpu/views.h"

namespace dochop::ops {

auto Matrix::packed() const { return cpu::Packed{storage_.data_ptr(), dtype() == at::kBFloat16, outputs_, inputs_}; }

Matrix Matrix::empty_packed(int64_t outputs, int64_t inputs, at::ScalarType dtype) {
  const int64_t panel = cpu::kernels().panel, per_word = dtype == at::kBFloat16 ? 2 : 1;
  Matrix matrix;
  matrix.storage_ =
      at::empty({(outputs + panel - 1) / panel, (inputs + per_word - 1) / per_word, panel * per_word}, dtype);
  matrix.outputs_ = outputs, matrix.inputs_ = inputs;
  return matrix;
}

Matrix::Matrix(const Tensor& values, at::ScalarType dtype) : outputs_(values.size(0)), inputs_(values.size(1)) {
  if (!has_kernels(values)) {
    storage_ = values.detach().to(dtype, /*non_blocking=*/false, /*copy=*/true);
    return;
  }
  *this = empty_packed(outputs_, inputs_, dtype);
  const bool transposed = values.stride(1) != 1;
  cpu::kernels().pack(cpu::rows(cpu::dense(transposed ? values.t() : values)), transposed, packed());
}

Matrix Matrix::transposed() const {
  if (is_packed()) {
    const Matrix result = empty_packed(inputs_, outputs_, dtype());
    cpu::kernels().transpose(packed(), result.packed());
    return result;
  }
  Matrix result;
  result.storage_ = storage_.t(), result.outputs_ = inputs_, result.inputs_ = outputs_;
  return result;
}

Matrix Matrix::slice(int64_t begin, int64_t end) const {
  const int64_t unit = is_packed() ? cpu::kernels().panel : 1;
  Matrix result = *this;
  result.storage_ = storage_.slice(0, begin / unit, (end + unit - 1) / unit), result.outputs_ = end - begin;
  return result;
}

Tensor Matrix::rows(const Tensor& indices) const {
  if (!is_packed()) return storage_.index_select(0, indices).to(at::kFloat);
  const Tensor out = at::empty({indices.numel(), inputs_}, at::kFloat);
  cpu::kernels().unpack_rows(packed(), indices.contiguous().const_data_ptr<int64_t>(), indices.numel(),
                             cpu::floats(out));
  return out;
}

Tensor matmul(const Tensor& x, const Matrix& weight, at::ScalarType dtype, const Epilogue& then) {
  TORCH_INTERNAL_ASSERT(x.dim() == 2 && x.size(0) > 0 && x.size(1) == weight.inputs());
  const at::NoGradGuard no_grad;
  if (!weight.is_packed()) {
    Tensor y = at::linear(x.to(weight.dtype()), weight.storage_).to(dtype);
    if (then.side) y += at::linear(then.side_x.to(weight.dtype()), then.side->storage_);
    if (then.bias.defined()) y += then.bias;
    if (then.gelu) y = at::gelu(y, "tanh");
    return then.residual.defined() ? y += then.residual : y;
  }
  const Tensor out = at::empty({x.size(0), weight.outputs()}, dtype);
  cpu::kernels().matmul({
      .rows = x.size(0),
      .x = cpu::rows(cpu::dense(x)),
      .weight = weight.packed(),
      .side_x = cpu::rows(then.side_x),
      .side_weight = then.side ? then.side->packed() : cpu::Packed{},
      .bias = cpu::floats(then.bias),
      .gelu = then.gelu,
      .residual = cpu::rows(then.residual),
      .out = cpu::rows(out),
  });
  return out;
}

}  // namespace dochop::ops
