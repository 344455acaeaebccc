#include "ops/rowwise.h"

#include "ops/autograd.h"
#include "ops/cpu/views.h"

namespace dochop::ops {
namespace {

Tensor empty_as(const Tensor& x) { return at::empty(x.sizes(), x.options()); }

Tensor as_rows(const Tensor& x) { return cpu::dense(x.dim() == 2 ? x : x.reshape({-1, x.size(-1)})); }

Tensor fused_rotate(const Tensor& x, const Rotation& rotation, float direction) {
  const Tensor out = empty_as(x);
  cpu::kernels().rotate({x.size(0), x.size(1), x.size(2), rotation.cos.size(1), cpu::heads(cpu::dense(x)),
                         cpu::heads(out), cpu::floats(rotation.cos), cpu::floats(rotation.sin), direction});
  return out;
}

}  // namespace

Tensor norm(const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon, at::ScalarType dtype) {
  if (!has_kernels(x)) {
    const Tensor wide = x.to(at::kFloat);
    if (bias.defined()) return at::layer_norm(wide, {x.size(-1)}, weight, bias, epsilon).to(dtype);
    return at::rms_norm(wide, {x.size(-1)}, weight, epsilon).to(dtype);
  }
  const Tensor input = as_rows(x), out = at::empty(x.sizes(), dtype);
  const auto job = [=] {
    return cpu::Norm{input.size(0), input.size(1), cpu::rows(input), cpu::floats(weight), cpu::floats(bias), epsilon};
  };
  cpu::kernels().norm(job(), cpu::rows(as_rows(out)));
  return differentiable(out, {input}, [job, input](const Tensor& d_out) -> Tensors {
    const Tensor d_input = empty_as(input);
    cpu::kernels().norm_backward(job(), cpu::rows(as_rows(d_out)), cpu::rows(d_input));
    return {d_input};
  });
}

Tensor gate(const Tensor& x, const Tensor& by, Opening opening) {
  if (!has_kernels(x)) {
    const Tensor wide = by.to(at::kFloat);
    return (x * (opening == Opening::kSilu ? at::silu(wide) : wide.sigmoid())).to(x.scalar_type());
  }
  const auto job = [=] {
    return cpu::Gate{x.size(0), x.size(1), cpu::rows(x), cpu::rows(by), opening == Opening::kSilu};
  };
  const Tensor out = empty_as(x);
  cpu::kernels().gate(job(), cpu::rows(out));
  return differentiable(out, {x, by}, [=](const Tensor& d_out) -> Tensors {
    const Tensor d_x = empty_as(x), d_by = empty_as(by);
    cpu::kernels().gate_backward(job(), cpu::rows(cpu::dense(d_out)), cpu::rows(d_x), cpu::rows(d_by));
    return {d_x, d_by};
  });
}

Tensor rotate(const Tensor& x, const Rotation& rotation) {
  if (!has_kernels(x)) {
    const int64_t pairs = rotation.cos.size(1);
    const Tensors parts = x.to(at::kFloat).split_with_sizes({pairs, pairs, x.size(2) - 2 * pairs}, 2);
    const Tensor cos = rotation.cos.unsqueeze(1), sin = rotation.sin.unsqueeze(1);
    return at::cat({parts[0] * cos - parts[1] * sin, parts[1] * cos + parts[0] * sin, parts[2]}, 2).to(x.scalar_type());
  }
  return differentiable(fused_rotate(x, rotation, 1), {x},
                        [=](const Tensor& d_out) -> Tensors { return {fused_rotate(d_out, rotation, -1)}; });
}

Tensor convolve(const Tensor& x, const Tensor& sources, const Tensor& weight) {
  if (!has_kernels(x)) {
    const Tensor padded = at::constant_pad_nd(x, {0, 0, 1, 0});
    const Tensor taps = padded.index_select(0, sources.flatten() + 1).unflatten(0, sources.sizes());
    return at::silu((taps * weight).sum(1)).to(x.scalar_type());
  }
  const auto job = [=] {
    return cpu::Convolve{
        sources.size(0),    sources.size(1), x.size(1), cpu::rows(x), sources.const_data_ptr<int32_t>(),
        cpu::floats(weight)};
  };
  const Tensor out = at::empty({sources.size(0), x.size(1)}, x.options());
  cpu::kernels().convolve(job(), cpu::rows(out));
  return differentiable(out, {x}, [=](const Tensor& d_out) -> Tensors {
    const Tensor d_x = at::zeros(x.sizes(), at::kFloat);
    cpu::kernels().convolve_backward(job(), cpu::rows(cpu::dense(d_out)), cpu::rows(d_x));
    return {d_x};
  });
}

}  // namespace dochop::ops
