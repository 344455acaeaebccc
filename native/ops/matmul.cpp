#include "ops/matmul.h"

#include "ops/cpu/kernels.h"
#include "ops/views.h"

namespace dochop::ops {
namespace {

// base + x · weightᵀ, by cuBLAS. A bias is the only `base` that may have fewer dimensions or another type.
Tensor add_product(const Gpu& gpu, const Tensor& base, const Tensor& x, const Tensor& weight, at::ScalarType dtype) {
  const Tensor a = x.to(weight.scalar_type());
  if (dtype != weight.scalar_type()) return gpu.wide_product(base, a, weight.t());
  return base.defined() ? at::addmm(base.to(dtype), a, weight.t()) : a.mm(weight.t());
}

// A product too large for our own kernel. As much of the epilogue as possible rides on cuBLAS's own.
Tensor large_product(const Gpu& gpu, const Tensor& x, const Tensor& weight, const Tensor& side, at::ScalarType dtype,
                     const Epilogue& then) {
  const bool starts_from_residual = then.residual.defined() && !then.gelu;
  const at::ScalarType sum_type = then.residual.defined() || dtype == at::kFloat ? at::kFloat : weight.scalar_type();
  const bool bias_first = !starts_from_residual && sum_type == weight.scalar_type();
  Tensor y = add_product(gpu,
                         starts_from_residual ? then.residual.to(sum_type)
                         : bias_first         ? then.bias
                                              : Tensor(),
                         x, weight, sum_type);
  if (side.defined() && sum_type == side.scalar_type()) y.addmm_(then.side_x.to(sum_type), side.t());
  else if (side.defined()) y = add_product(gpu, y, then.side_x, side, sum_type);
  if (then.bias.defined() && !bias_first) y += then.bias;
  if (then.gelu) at::gelu_(y, "tanh");
  if (then.residual.defined() && !starts_from_residual) y += then.residual;
  return y.to(dtype);
}

bool fits_kernel(const Tensor& x, const Tensor& weight) {
  return x.size(0) <= cuda::kMostMatmulRows && x.scalar_type() == weight.scalar_type() && weight.is_contiguous() &&
         raw::has_whole_vectors(x) && raw::has_whole_vectors(weight);
}

}  // namespace

auto Matrix::packed() const { return raw::Packed{storage_.data_ptr(), dtype() == at::kBFloat16, outputs_, inputs_}; }

Matrix Matrix::empty_packed(int64_t outputs, int64_t inputs, at::ScalarType dtype) {
  const int64_t panel = cpu::kernels().panel, per_word = dtype == at::kBFloat16 ? 2 : 1;
  Matrix matrix;
  matrix.storage_ =
      at::empty({(outputs + panel - 1) / panel, (inputs + per_word - 1) / per_word, panel * per_word}, dtype);
  matrix.outputs_ = outputs, matrix.inputs_ = inputs;
  return matrix;
}

Matrix::Matrix(const Tensor& values, at::ScalarType dtype) : outputs_(values.size(0)), inputs_(values.size(1)) {
  if (!uses_cpu_kernels(values.device())) {
    // What is on a GPU has left its file already.
    storage_ = values.detach().to(dtype, /*non_blocking=*/false, /*copy=*/values.is_cpu());
    return;
  }
  *this = empty_packed(outputs_, inputs_, dtype);
  const bool transposed = values.stride(1) != 1;
  cpu::kernels().pack(raw::rows(raw::dense(transposed ? values.t() : values)), transposed, packed());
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
  cpu::kernels().unpack_rows(packed(), raw::longs(indices.contiguous()), indices.numel(), raw::floats(out));
  return out;
}

Tensor matmul(const Tensor& x, const Matrix& weight, at::ScalarType dtype, const Epilogue& then) {
  TORCH_INTERNAL_ASSERT(x.dim() == 2 && x.size(0) > 0 && x.size(1) == weight.inputs());
  const at::NoGradGuard no_grad;
  const Tensor& side = then.side ? then.side->storage_ : Tensor();
  const Gpu* gpu = gpu_for(Kernel::kMatmul, x.device());
  if (gpu && !(fits_kernel(x, weight.storage_) && (!then.side || fits_kernel(then.side_x, side))))
    return large_product(*gpu, x, weight.storage_, side, dtype, then);
  if (!gpu && !weight.is_packed()) {
    Tensor y = at::linear(x.to(weight.dtype()), weight.storage_).to(dtype);
    if (then.side) y += at::linear(then.side_x.to(weight.dtype()), side);
    if (then.bias.defined()) y += then.bias;
    if (then.gelu) y = at::gelu(y, "tanh");
    return then.residual.defined() ? y += then.residual : y;
  }
  const Tensor out = at::empty({x.size(0), weight.outputs()}, x.options().dtype(dtype));
  (gpu ? gpu->kernels.matmul : cpu::kernels().matmul)({
      .rows = x.size(0),
      .x = raw::rows(raw::dense(x)),
      .weight = weight.packed(),
      .side_x = raw::rows(then.side_x),
      .side_weight = then.side ? then.side->packed() : raw::Packed{},
      .bias = raw::floats(then.bias),
      .gelu = then.gelu,
      .residual = raw::rows(then.residual),
      .out = raw::rows(out),
  });
  return out;
}

}  // namespace dochop::ops
