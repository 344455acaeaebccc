#include "ops/attention.h"

#include <cstring>
#include <numeric>

#include "ops/autograd.h"
#include "ops/cpu/views.h"

namespace dochop::ops {
namespace {

Tensor reference(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility) {
  const Tensor query = at::arange(q.size(0), visibility.first.options()).unsqueeze(1);
  const Tensor visible = (query >= visibility.first) & (query < visibility.end);
  const auto by_head = [&](Tensor rows) {
    if (visibility.slots.defined()) rows = rows.index_select(0, visibility.slots);
    return rows.repeat_interleave(q.size(1) / k.size(1), 1).transpose(0, 1).unsqueeze(0);
  };
  const Tensor out = at::scaled_dot_product_attention(q.transpose(0, 1).unsqueeze(0), by_head(k), by_head(v), visible);
  return out.squeeze(0).transpose(0, 1).contiguous();
}

// Into how many parts to split each key head's work, for the threads to get equal shares.
int64_t even_parts(const cpu::Attention& job) {
  const int64_t threads = cpu::thread_count();
  return std::min<int64_t>(8, threads / std::gcd(threads, job.kv_heads));
}

void fused_forward(const cpu::Attention& job) {
  constexpr int64_t kFewQueries = 16;
  const int64_t parts = job.slots && job.queries <= kFewQueries ? even_parts(job) : 1,
                rows = parts * job.queries * job.heads;
  if (parts == 1) return cpu::kernels().attend(job, {});
  const Tensor scratch = at::empty({rows * (job.width + 1)}, at::kFloat);
  cpu::kernels().attend(job, {parts, cpu::floats(scratch), cpu::floats(scratch) + rows * job.width});
}

Tensors fused_backward(const cpu::Attention& job, const Tensor& d_out) {
  const int64_t parts = even_parts(job);
  const int64_t padded_width = (job.width + 15) / 16 * 16;
  const Tensor d_q = at::empty(d_out.sizes(), d_out.options());
  const Tensor d_kv = at::zeros({2, parts, job.kv_heads, job.keys, padded_width}, at::kFloat);
  cpu::kernels().attend_backward(job, {cpu::heads(cpu::dense(d_out)), cpu::heads(d_q), parts, padded_width,
                                       cpu::floats(d_kv[0]), cpu::floats(d_kv[1])});
  const Tensor total = d_kv.select(1, 0);
  for (int64_t part = 1; part < parts; ++part) total.add_(d_kv.select(1, part));
  const Tensor by_token = total.narrow(3, 0, job.width).transpose(1, 2);
  return {d_q, by_token[0], by_token[1]};
}

}  // namespace

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility) {
  if (!has_kernels(q)) return reference(q, k, v, visibility);
  const Tensor out = at::empty(q.sizes(), q.options());
  const Tensor log_sums = needs_gradient({q, k, v}) ? at::empty({q.size(0), q.size(1)}, at::kFloat) : Tensor();
  const auto job = [=, out = out.detach()] {
    return cpu::Attention{
        .queries = q.size(0),
        .keys = visibility.first.numel(),
        .heads = q.size(1),
        .kv_heads = k.size(1),
        .width = q.size(2),
        .q = cpu::heads(q),
        .k = cpu::heads(k),
        .v = cpu::heads(v),
        .out = cpu::heads(out),
        .slots = visibility.slots.defined() ? visibility.slots.const_data_ptr<int32_t>() : nullptr,
        .first = visibility.first.const_data_ptr<int32_t>(),
        .end = visibility.end.const_data_ptr<int32_t>(),
        .log_sums = cpu::floats(log_sums),
    };
  };
  fused_forward(job());
  return differentiable(out, {q, k, v}, [job](const Tensor& d_out) { return fused_backward(job(), d_out); });
}

void store_rows(const Tensor& cache, const Tensor& slots, const Tensor& rows) {
  if (!has_kernels(cache)) return void(cache.index_copy_(0, slots.to(at::kLong), rows));
  const cpu::Heads target = cpu::heads(cache), source = cpu::heads(rows);
  const int32_t* slot = slots.const_data_ptr<int32_t>();
  const int64_t tokens = rows.size(0), heads = rows.size(1), bytes = rows.size(2) * rows.element_size();
  for (int64_t token = 0; token < tokens; ++token) {
    for (int64_t head = 0; head < heads; ++head) {
      std::memcpy(target.at(slot[token], head).data, source.at(token, head).data, bytes);
    }
  }
}

}  // namespace dochop::ops
