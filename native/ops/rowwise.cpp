#include "ops/rowwise.h"

#include "ops/views.h"

namespace dochop::ops {
namespace {

Tensor empty_as(const Tensor& x) { return at::empty(x.sizes(), x.options()); }

Tensor as_rows(const Tensor& x) { return raw::dense(x.dim() == 2 ? x : x.reshape({-1, x.size(-1)})); }

raw::Norm describe(const Norm& norm, const Tensor& x) {
  return {x.size(0), x.size(1), raw::rows(x), raw::floats(norm.weight), raw::floats(norm.bias), norm.epsilon};
}

}  // namespace

Tensor Norm::operator()(const Tensor& x) const {
  const raw::Kernels* kernels = kernels_for(Kernel::kNorm, x.device());
  if (!kernels) {
    const Tensor wide = x.to(at::kFloat);
    if (bias.defined()) return at::layer_norm(wide, {x.size(-1)}, weight, bias, epsilon).to(dtype);
    return at::rms_norm(wide, {x.size(-1)}, weight, epsilon).to(dtype);
  }
  const Tensor input = as_rows(x), out = at::empty(x.sizes(), x.options().dtype(dtype));
  kernels->norm(describe(*this, input), raw::rows(as_rows(out)), {});
  if (!needs_gradient({input})) return out;
  return differentiable(out, {input}, [=, norm = *this](const Tensor& d_out) -> Tensors {
    const Tensor d_input = empty_as(input);
    kernels->norm_backward(describe(norm, input), raw::rows(as_rows(d_out)), {}, raw::rows(d_input));
    return {d_input};
  });
}

Norm::Fork Norm::fork(const Tensor& stream) const {
  if (!needs_gradient({stream})) return {stream, {(*this)(stream), nullptr}};
  const raw::Kernels* kernels = kernels_for(Kernel::kNorm, stream.device());
  if (!kernels) return {stream, recomputed([norm = *this, stream] { return norm(stream); })};

  const Tensor x = raw::dense(stream.detach()), out = at::empty(x.sizes(), x.options().dtype(dtype));
  const Tensor copy = x.scalar_type() == dtype ? Tensor() : empty_as(out), saved = copy.defined() ? copy : x.detach();
  kernels->norm(describe(*this, x), raw::rows(out), raw::rows(copy));
  const Tensors results = attach({x, out}, {stream}, [kernels, saved, norm = *this](const Tensors& d) -> Tensors {
    const Tensor d_stream = empty_as(d[0]);
    kernels->norm_backward(describe(norm, saved), raw::rows(raw::dense(d[1])), raw::rows(raw::dense(d[0])),
                           raw::rows(d_stream));
    return {d_stream};
  });
  return {results[0], {results[1], [saved, norm = *this] { return norm(saved); }}};
}

Tensor gate(const Tensor& x, const Tensor& by, Opening opening) {
  const raw::Kernels* kernels = kernels_for(Kernel::kGate, x.device());
  if (!kernels) {
    const Tensor wide = by.to(at::kFloat);
    return (x * (opening == Opening::kSilu ? at::silu(wide) : wide.sigmoid())).to(x.scalar_type());
  }
  const auto job = [=] {
    return raw::Gate{x.size(0), x.size(1), raw::rows(x), raw::rows(by), opening == Opening::kSilu};
  };
  const Tensor out = empty_as(x);
  kernels->gate(job(), raw::rows(out));
  return differentiable(out, {x, by}, [=](const Tensor& d_out) -> Tensors {
    const Tensor d_x = empty_as(x), d_by = empty_as(by);
    kernels->gate_backward(job(), raw::rows(raw::dense(d_out)), raw::rows(d_x), raw::rows(d_by));
    return {d_x, d_by};
  });
}

Tensor convolve(const Tensor& x, const Tensor& sources, const Tensor& weight) {
  const raw::Kernels* kernels = kernels_for(Kernel::kConvolve, x.device());
  if (!kernels) {
    const Tensor padded = at::constant_pad_nd(x, {0, 0, 1, 0});
    const Tensor taps = padded.index_select(0, sources.flatten() + 1).unflatten(0, sources.sizes());
    return at::silu((taps * weight).sum(1)).to(x.scalar_type());
  }
  const auto job = [=] {
    return raw::Convolve{sources.size(0), sources.size(1),    x.size(1),
                         raw::rows(x),    raw::ints(sources), raw::floats(weight)};
  };
  const Tensor out = at::empty({sources.size(0), x.size(1)}, x.options());
  kernels->convolve(job(), raw::rows(out));
  return differentiable(out, {x}, [=](const Tensor& d_out) -> Tensors {
    const Tensor d_x = at::zeros(x.sizes(), weight.options());
    kernels->convolve_backward(job(), raw::rows(raw::dense(d_out)), raw::rows(d_x));
    return {d_x};
  });
}

}  // namespace dochop::ops
