#include "ops/attention.h"

#include <numeric>

#include "ops/autograd.h"
#include "ops/cpu/kernels.h"
#include "ops/views.h"

namespace dochop::ops {
namespace {

// [1, heads, tokens, width]. libtorch's attention on a card checks no alignment, and misreads rows that lack it.
Tensor as_batch(const Tensor& x) {
  return (raw::has_whole_vectors(x) ? x : x.clone(at::MemoryFormat::Contiguous)).transpose(0, 1).unsqueeze(0);
}

// For a picture on a GPU, libtorch itself picks flash attention here.
Tensor reference(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility) {
  std::optional<Tensor> visible;
  if (visibility.first.defined()) {
    const Tensor query = at::arange(q.size(0), visibility.first.options()).unsqueeze(1);
    visible = (query >= visibility.first) & (query < visibility.end);
  }
  const auto by_head = [&](Tensor rows) {
    if (visibility.slots.defined()) rows = rows.index_select(0, visibility.slots);
    if (rows.size(1) < q.size(1)) rows = rows.repeat_interleave(q.size(1) / k.size(1), 1);
    return as_batch(rows);
  };
  const Tensor out = at::scaled_dot_product_attention(as_batch(q), by_head(k), by_head(v), visible);
  return out.squeeze(0).transpose(0, 1).contiguous();
}

raw::Attention describe(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility,
                        const Tensor& out, const Tensor& log_sums = {}) {
  return {
      .queries = q.size(0),
      .keys = visibility.first.numel(),
      .heads = q.size(1),
      .kv_heads = k.size(1),
      .width = q.size(2),
      .q = raw::heads(q),
      .k = raw::heads(k),
      .v = raw::heads(v),
      .out = raw::heads(out),
      .slots = raw::ints(visibility.slots),
      .first = raw::ints(visibility.first),
      .end = raw::ints(visibility.end),
      .log_sums = raw::floats(log_sums),
  };
}

void run_in_parts(void (*kernel)(const raw::Attention&, const raw::AttentionParts&), const raw::Attention& job,
                  int64_t parts, at::Device device) {
  const int64_t rows = parts * job.queries * job.heads;
  const Tensor scratch = at::empty({rows * (job.width + 1)}, at::TensorOptions(device).dtype(at::kFloat));
  kernel(job, {parts, raw::floats(scratch), raw::floats(scratch) + rows * job.width});
}

// Into how many parts to split each key head's work, for a CPU's threads to get equal shares.
int64_t even_parts(const raw::Attention& job) {
  const int64_t threads = cpu::thread_count();
  return std::min<int64_t>(8, threads / std::gcd(threads, job.kv_heads));
}

Tensors backward_on_cpu(const raw::Attention& job, const Tensor& d_out) {
  const int64_t parts = even_parts(job);
  const int64_t padded_width = (job.width + 15) / 16 * 16;
  const Tensor d_q = at::empty(d_out.sizes(), d_out.options());
  const Tensor d_kv = at::zeros({2, parts, job.kv_heads, job.keys, padded_width}, at::kFloat);
  cpu::kernels().attend_backward(job, {raw::heads(raw::dense(d_out)), raw::heads(d_q), parts, padded_width,
                                       raw::floats(d_kv[0]), raw::floats(d_kv[1])});
  const Tensor total = d_kv.select(1, 0);
  for (int64_t part = 1; part < parts; ++part) total.add_(d_kv.select(1, part));
  const Tensor by_token = total.narrow(3, 0, job.width).transpose(1, 2);
  return {d_q, by_token[0], by_token[1]};
}

Tensor on_cpu(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility) {
  constexpr int64_t kFewQueries = 16;
  const Tensor out = at::empty(q.sizes(), q.options());
  const Tensor log_sums = needs_gradient({q, k, v}) ? at::empty({q.size(0), q.size(1)}, at::kFloat) : Tensor();
  const raw::Attention job = describe(q, k, v, visibility, out, log_sums);
  if (job.slots && job.queries <= kFewQueries) run_in_parts(cpu::kernels().attend, job, even_parts(job), q.device());
  else cpu::kernels().attend(job, {});
  if (!log_sums.defined()) return out;
  return differentiable(out, {q, k, v}, [=, out = out.detach()](const Tensor& d_out) {
    return backward_on_cpu(describe(q, k, v, visibility, out, log_sums), d_out);
  });
}

Tensor decode_on_gpu(const Gpu& gpu, const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility) {
  // About two blocks for each of a 4090's multiprocessors, each with at least 64 keys.
  constexpr int64_t kBlocks = 256;
  const Tensor out = at::empty(q.sizes(), q.options());
  const raw::Attention job = describe(q, k, v, visibility, out);
  const int64_t blocks = std::max(job.kv_heads, job.queries * job.heads / cuda::kAttentionLanes);
  run_in_parts(gpu.kernels.attend, job,
               std::clamp<int64_t>(std::min(kBlocks / blocks, job.keys / 64), 1, cuda::kMostAttentionParts),
               q.device());
  return out;
}

// Flash attention has the same limits.
bool fits_gpu(int64_t width) { return width % cuda::kVector == 0 && width <= cuda::kMostHeadWidth; }

}  // namespace

bool has_decode_attention(at::Device device, int64_t width) {
  return gpu_for(Kernel::kDecodeAttention, device) && fits_gpu(width);
}

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Visibility& visibility) {
  const bool is_picture = !visibility.first.defined();
  if (uses_cpu_kernels(q.device())) {
    if (!is_picture) return on_cpu(q, k, v, visibility);
    return on_cpu(q, k, v, {at::zeros({k.size(0)}, at::kInt), at::full({k.size(0)}, q.size(0), at::kInt)});
  }
  if (visibility.slots.defined() && q.size(0) <= kMostDecodeRows && has_decode_attention(q.device(), q.size(2)) &&
      raw::has_whole_vectors(q) && raw::has_whole_vectors(k) && raw::has_whole_vectors(v)) {
    return decode_on_gpu(*gpu_of(q.device()), q, k, v, visibility);
  }
  const Gpu* gpu = gpu_for(Kernel::kPromptAttention, q.device());
  if (!gpu || is_picture || q.scalar_type() != at::kBFloat16 || !fits_gpu(q.size(2)))
    return reference(q, k, v, visibility);
  if (!visibility.chains) visibility.chains.emplace(visibility, q.size(0));
  return visibility.chains->attend(*gpu, q.contiguous(), k, v);
}

}  // namespace dochop::ops
