#include "ops/delta.h"

#include "ops/autograd.h"
#include "ops/cpu/views.h"

namespace dochop::ops {
namespace {

// Advances `state` over one chunk, by the formulas in cpu/delta.h. All operands are [value_heads, tokens, width].
Tensor advance(Tensor& state, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& log_decay,
               const Tensor& beta) {
  const int64_t count = q.size(1);
  const Tensor fades = log_decay.cumsum(1).exp();
  const Tensor decays = log_decay.expand({-1, count, count}).tril(-1).cumsum(1).exp().tril();
  const Tensor writes =
      at::linalg_solve_triangular(beta * (k.bmm(k.mT()) * decays).tril(-1), beta * (v - fades * k.bmm(state)),
                                  /*upper=*/false, /*left=*/true, /*unitriangular=*/true);
  const Tensor out = fades * q.bmm(state) + (q.bmm(k.mT()) * decays).bmm(writes);
  state = fades.slice(1, -1) * state + (k.mT() * decays.slice(1, -1)).bmm(writes);
  return out;
}

// The inputs are q, k, v, log_decay and beta, as they are for the kernels.
Tensor reference(const Tensors& inputs, const std::vector<Run>& runs) {
  constexpr int64_t kChunk = 64;
  std::vector<int64_t> sizes;
  for (const Run& run : runs) {
    for (int64_t begin = run.begin; begin < run.end; begin += kChunk)
      sizes.push_back(std::min(kChunk, run.end - begin));
  }
  const int64_t heads = inputs[2].size(1), key_width = inputs[1].size(2);
  const auto chunks_of = [&](const Tensor& x) { return x.to(at::kFloat).transpose(0, 1).split_with_sizes(sizes, 1); };
  const auto unit_rows = [&](const Tensor& x) {
    const Tensor wide = x.to(at::kFloat).repeat_interleave(heads / x.size(1), 1);
    return wide * (wide.square().sum(2, true) + 1e-6).rsqrt();
  };
  const Tensors q = chunks_of(unit_rows(inputs[0]) / std::sqrt(key_width)), k = chunks_of(unit_rows(inputs[1])),
                v = chunks_of(inputs[2]);
  const Tensors log_decay = chunks_of(inputs[3].unsqueeze(2)), beta = chunks_of(inputs[4].unsqueeze(2));

  Tensors outputs, states;
  for (const Run& run : runs) {
    Tensor state = run.parent >= 0 ? states[run.parent] : run.initial;
    if (!state.defined()) state = at::zeros({heads, key_width, inputs[2].size(2)}, inputs[4].options());
    for (int64_t begin = run.begin; begin < run.end; begin += kChunk) {
      const size_t i = outputs.size();
      outputs.push_back(advance(state, q[i], k[i], v[i], log_decay[i], beta[i]));
    }
    if (run.final.defined()) run.final.copy_(state.detach());
    states.push_back(state);
  }
  return at::cat(outputs, 1).transpose(0, 1).contiguous().to(inputs[2].scalar_type());
}

std::vector<cpu::DeltaChunk> cut_into_chunks(const std::vector<Run>& runs) {
  std::vector<cpu::DeltaChunk> chunks;
  std::vector<int64_t> last_chunks;
  for (const Run& run : runs) {
    int64_t parent = run.parent >= 0 ? last_chunks[run.parent] : -1;
    for (int64_t begin = run.begin; begin < run.end; begin += cpu::kDeltaChunk) {
      chunks.push_back({begin, std::min(cpu::kDeltaChunk, run.end - begin), parent, cpu::floats(run.initial), nullptr});
      parent = std::ssize(chunks) - 1;
    }
    chunks.back().final = cpu::floats(run.final);
    last_chunks.push_back(parent);
  }
  return chunks;
}

cpu::DeltaTensors view(const Tensors& t) {
  return {cpu::heads(t[0]), cpu::heads(t[1]), cpu::heads(t[2]), cpu::floats(t[3]), cpu::floats(t[4])};
}

cpu::Delta describe(const Tensors& inputs, const std::vector<cpu::DeltaChunk>& chunks) {
  const Tensor &k = inputs[1], &v = inputs[2];
  return {k.size(1), v.size(1), k.size(2), v.size(2), std::ssize(chunks), chunks.data(), view(inputs)};
}

Tensors fused_backward(const Tensors& inputs, const std::vector<Run>& runs, const Tensor& d_out) {
  const Tensor &k = inputs[1], &v = inputs[2];
  const auto per_value_head = [&] { return at::empty({v.size(0), v.size(1), k.size(2)}, k.options()); };
  Tensors d = {per_value_head(), per_value_head(), at::empty(v.sizes(), v.options()), at::empty_like(inputs[3]),
               at::empty_like(inputs[4])};
  cpu::kernels().delta_backward(describe(inputs, cut_into_chunks(runs)), cpu::heads(cpu::dense(d_out)), view(d));
  if (v.size(1) != k.size(1)) {
    for (const int i : {0, 1}) d[i] = d[i].unflatten(1, {k.size(1), -1}).sum(2);
  }
  return d;
}

}  // namespace

Tensor delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& log_decay, const Tensor& beta,
                  const std::vector<Run>& runs) {
  const Tensors inputs = {q, k, v, log_decay.contiguous(), beta.contiguous()};
  if (!has_kernels(v) || k.size(2) % cpu::kDeltaAlignment != 0 || v.size(2) % cpu::kDeltaAlignment != 0)
    return reference(inputs, runs);
  const Tensor out = at::empty(v.sizes(), v.options());
  cpu::kernels().delta(describe(inputs, cut_into_chunks(runs)), cpu::heads(out));
  return differentiable(out, inputs, [=](const Tensor& d_out) { return fused_backward(inputs, runs, d_out); });
}

}  // namespace dochop::ops
