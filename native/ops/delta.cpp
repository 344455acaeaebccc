#include "ops/delta.h"

#include "ops/autograd.h"
#include "ops/cpu/views.h"

namespace dochop::ops {
namespace {

Tensor reference(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& log_decay, const Tensor& beta,
                 const std::vector<Run>& runs) {
  const auto unit_rows = [&](const Tensor& x) {  // [tokens, value_heads, 1, key_width]
    const Tensor wide = x.to(at::kFloat).repeat_interleave(v.size(1) / x.size(1), 1).unsqueeze(2);
    return wide * (wide.square().sum(3, true) + 1e-6).rsqrt();
  };
  const Tensors queries = (unit_rows(q) / std::sqrt(q.size(2))).unbind(), keys = unit_rows(k).unbind();
  const Tensors values = v.to(at::kFloat).unsqueeze(2).unbind();
  const Tensors decays = log_decay.exp().unsqueeze(2).unsqueeze(3).unbind(),
                betas = beta.unsqueeze(2).unsqueeze(3).unbind();

  Tensors outputs(q.size(0)), states;
  for (const Run& run : runs) {
    Tensor state = run.parent >= 0 ? states[run.parent] : run.initial;
    if (!state.defined()) state = at::zeros({v.size(1), k.size(2), v.size(2)}, beta.options());
    for (int64_t t = run.begin; t < run.end; ++t) {
      state = state * decays[t];
      state = state + keys[t].mT() * (betas[t] * (values[t] - keys[t].bmm(state)));
      outputs[t] = queries[t].bmm(state).squeeze(1);
    }
    if (run.final.defined()) run.final.copy_(state);
    states.push_back(state);
  }
  return at::stack(outputs).to(v.scalar_type());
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

Tensor delta_rule(const std::function<Tensors()>& qkv, const Tensor& log_decay, const Tensor& beta,
                  const std::vector<Run>& runs) {
  const auto gather = [=] {
    Tensors all = qkv();
    all.insert(all.end(), {log_decay.contiguous(), beta.contiguous()});
    return all;
  };
  const Tensors inputs = gather();
  const Tensor &k = inputs[1], &v = inputs[2];
  if (!has_kernels(v) || k.size(2) % cpu::kDeltaAlignment != 0 || v.size(2) % cpu::kDeltaAlignment != 0) {
    return reference(inputs[0], k, v, log_decay, beta, runs);
  }
  const Tensor out = at::empty(v.sizes(), v.options());
  cpu::kernels().delta(describe(inputs, cut_into_chunks(runs)), cpu::heads(out));
  return differentiable(out, inputs, [=](const Tensor& d_out) { return fused_backward(gather(), runs, d_out); });
}

}  // namespace dochop::ops
