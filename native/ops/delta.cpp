#include "ops/delta.h"

#include "ops/cpu/kernels.h"
#include "ops/rowwise.h"
#include "ops/views.h"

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
      chunks.push_back({begin, std::min(cpu::kDeltaChunk, run.end - begin), parent, raw::floats(run.initial), nullptr});
      parent = std::ssize(chunks) - 1;
    }
    chunks.back().final = raw::floats(run.final);
    last_chunks.push_back(parent);
  }
  return chunks;
}

cpu::DeltaTensors view(const Tensors& t) {
  return {raw::heads(t[0]), raw::heads(t[1]), raw::heads(t[2]), raw::floats(t[3]), raw::floats(t[4])};
}

cpu::Delta describe(const Tensors& inputs, const std::vector<cpu::DeltaChunk>& chunks) {
  const Tensor &k = inputs[1], &v = inputs[2];
  return {k.size(1), v.size(1), k.size(2), v.size(2), std::ssize(chunks), chunks.data(), view(inputs)};
}

// The kernels find the gradients of q and k once for each value head.
Tensors sum_shared_keys(Tensors gradients, int64_t key_heads) {
  if (gradients[0].size(1) == key_heads) return gradients;
  for (const int i : {0, 1}) gradients[i] = gradients[i].unflatten(1, {key_heads, -1}).sum(2);
  return gradients;
}

Tensors empty_gradients(const Tensors& inputs) {
  const Tensor &k = inputs[1], &v = inputs[2];
  const auto per_value_head = [&] { return at::empty({v.size(0), v.size(1), k.size(2)}, k.options()); };
  return {per_value_head(), per_value_head(), at::empty(v.sizes(), v.options()), at::empty_like(inputs[3]),
          at::empty_like(inputs[4])};
}

Tensor on_cpu(const Tensors& inputs, const std::vector<Run>& runs) {
  const Tensor out = at::empty(inputs[2].sizes(), inputs[2].options());
  cpu::kernels().delta(describe(inputs, cut_into_chunks(runs)), raw::heads(out));
  return differentiable(out, inputs, [=](const Tensor& d_out) {
    const Tensors d = empty_gradients(inputs);
    cpu::kernels().delta_backward(describe(inputs, cut_into_chunks(runs)), raw::heads(raw::dense(d_out)), view(d));
    return sum_shared_keys(d, inputs[1].size(1));
  });
}

// A cuda::Delta, with the memory that it points to.
struct GpuJob : cuda::Delta {
  GpuJob(const Tensors& in, const std::vector<Run>& all, const Tensor& saved_errors)
      : cuda::Delta{in[2].size(0),
                    in[1].size(1),
                    in[2].size(1),
                    in[1].size(2),
                    in[2].size(2),
                    std::ssize(all),
                    nullptr,
                    raw::heads(in[0]),
                    raw::heads(in[1]),
                    raw::floats(in[3]),
                    raw::floats(in[4]),
                    raw::heads(saved_errors)} {
    std::vector<cuda::DeltaRun> rows;
    for (const auto& [begin, end, parent, initial, final] : all) {
      if (parent >= 0 && parent + 1 < std::ssize(rows) && !rows[parent].branch)
        rows[parent].branch =
            raw::floats(held.emplace_back(at::empty({value_heads, key_width, value_width}, in[3].options())));
      rows.push_back({begin, end, parent, raw::floats(initial), raw::floats(final), nullptr});
    }
    runs = reinterpret_cast<const cuda::DeltaRun*>(raw::longs(held.emplace_back(to_table(rows, in[0].device()))));
  }

  Tensors held;
};

Tensor on_gpu(const cuda::Kernels& kernels, Tensors inputs, const std::vector<Run>& runs) {
  // A vector of length 1 is its RMSNorm over √width.
  const int64_t width = inputs[1].size(2);
  const at::TensorOptions floats = inputs[3].options();
  inputs[0] = Norm{at::full({width}, 1. / width, floats), {}, 1e-6f / width, at::kFloat}(inputs[0]);
  inputs[1] = Norm{at::full({width}, 1 / std::sqrt(width), floats), {}, 1e-6f / width, at::kFloat}(inputs[1]);

  const Tensor out = at::empty(inputs[2].sizes(), inputs[2].options());
  const Tensor errors = needs_gradient(inputs) ? at::empty(out.sizes(), floats) : Tensor();
  kernels.delta(GpuJob(inputs, runs, errors), raw::heads(inputs[2].detach().to(at::kFloat)), raw::heads(out));
  return differentiable(out, inputs, [=, &kernels](const Tensor& d_out) {
    const Tensors d = empty_gradients(inputs);
    const Tensor writes = at::empty_like(errors), written_keys = at::empty_like(d[1]);
    const Tensor run_sums = at::zeros({std::ssize(runs), errors.size(1)}, floats);
    kernels.delta_backward(
        GpuJob(inputs, runs, errors),
        {raw::heads(raw::dense(d_out.to(at::kFloat))), raw::heads(d[0]), raw::heads(d[1]), raw::heads(d[2]),
         raw::floats(d[3]), raw::floats(d[4]), raw::heads(writes), raw::heads(written_keys), raw::floats(run_sums)});
    return sum_shared_keys(d, inputs[1].size(1));
  });
}

}  // namespace

Tensor delta_rule(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& log_decay, const Tensor& beta,
                  const std::vector<Run>& runs) {
  const Tensors inputs = {q, k, v, log_decay.contiguous(), beta.contiguous()};
  if (uses_cpu_kernels(v.device()) && k.size(2) % cpu::kDeltaAlignment == 0 && v.size(2) % cpu::kDeltaAlignment == 0)
    return on_cpu(inputs, runs);
  const Gpu* gpu = gpu_for(Kernel::kDeltaRule, v.device());
  if (gpu && std::max(k.size(2), v.size(2)) <= cuda::kMostDeltaWidth) return on_gpu(gpu->kernels, inputs, runs);
  return reference(inputs, runs);
}

}  // namespace dochop::ops
