#include "ops/rotary.h"

#include "ops/views.h"

namespace dochop::ops {
namespace {

raw::Rotate rotation_job(const Tensor& x, const Tensor& out, const Rotation& rotation, const HeadNorm& norm = {},
                         const Tensor& slots = {}) {
  return {
      .tokens = x.size(0),
      .heads = x.size(1),
      .width = x.size(2),
      .pairs = rotation.cos.defined() ? rotation.cos.size(1) : 0,
      .x = raw::heads(x),
      .out = raw::heads(out),
      .cos = raw::floats(rotation.cos),
      .sin = raw::floats(rotation.sin),
      .weight = norm ? raw::floats(norm->weight) : nullptr,
      .epsilon = norm ? norm->epsilon : 0,
      .slots = raw::ints(slots),
  };
}

}  // namespace

Tensor rotate(const Tensor& x, const Rotation& rotation, const HeadNorm& norm) {
  if (norm) return rotate((*norm)(x), rotation);
  const raw::Kernels* kernels = kernels_for(Kernel::kRotate, x.device());
  if (!kernels) {
    const int64_t pairs = rotation.cos.size(1);
    const Tensors parts = x.to(at::kFloat).split_with_sizes({pairs, pairs, x.size(2) - 2 * pairs}, 2);
    const Tensor cos = rotation.cos.unsqueeze(1), sin = rotation.sin.unsqueeze(1);
    return at::cat({parts[0] * cos - parts[1] * sin, parts[1] * cos + parts[0] * sin, parts[2]}, 2).to(x.scalar_type());
  }
  const auto turn = [=](const Tensor& values, float direction) {
    const Tensor in = raw::dense(values), out = at::empty(in.sizes(), in.options());
    raw::Rotate job = rotation_job(in, out, rotation);
    job.direction = direction;
    kernels->rotate(job);
    return out;
  };
  return differentiable(turn(x, 1), {x}, [=](const Tensor& d_out) -> Tensors { return {turn(d_out, -1)}; });
}

Tensor remember(const Tensor& q, const KeysAndValues& fresh, const Rotation& rotation, const HeadNorm& q_norm,
                const HeadNorm& k_norm, const KeysAndValues& cache, const Tensor& slots) {
  const raw::Kernels* kernels = kernels_for(Kernel::kRotate, q.device());
  if (!kernels) {
    cache.keys.index_copy_(0, slots.to(at::kLong), rotate(fresh.keys, rotation, k_norm));
    cache.values.index_copy_(0, slots.to(at::kLong), fresh.values);
    return rotate(q, rotation, q_norm);
  }
  const Tensor out = at::empty(q.sizes(), q.options());
  kernels->remember({rotation_job(q, out, rotation, q_norm),
                     rotation_job(fresh.keys, cache.keys, rotation, k_norm, slots),
                     rotation_job(fresh.values, cache.values, {}, {}, slots)});
  return out;
}

}  // namespace dochop::ops
