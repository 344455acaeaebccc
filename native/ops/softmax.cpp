#include "ops/softmax.h"

#include <ATen/Parallel.h>

#include "ops/cpu/views.h"
#include "ops/random.h"

namespace dochop::ops {
namespace {

float divisor(const Distribution& distribution) { return distribution.temperature > 0 ? distribution.temperature : 1; }

// Each row's smallest logit that top_k and top_p keep, as [rows, 1].
Tensor cutoffs(const Tensor& logits, const Distribution& distribution) {
  const int64_t width = logits.size(1), kept = distribution.top_k > 0 ? std::min(distribution.top_k, width) : width;
  const Tensor candidates = kept < width ? std::get<0>(logits.topk(kept)) : logits;
  if (distribution.top_p >= 1) return candidates.amin(1, true);
  const Tensor log_total = (candidates / divisor(distribution)).logsumexp(1, true);
  // A few tokens usually hold enough of the mass, which spares sorting the vocabulary.
  for (int64_t count = std::min<int64_t>(64, kept);; count = std::min(count * 32, kept)) {
    const Tensor top = std::get<0>(candidates.topk(count));
    const Tensor last = ((top / divisor(distribution) - log_total).exp().cumsum(1) < distribution.top_p).sum(1, true);
    if (count == kept || last.max().item<int64_t>() < count) return top.gather(1, last.clamp_max(count - 1));
  }
}

Tensor truncate(const Tensor& logits, const Distribution& distribution, const Tensor& always_kept = {}) {
  if (distribution.banned.defined()) logits.index_fill_(1, distribution.banned, -INFINITY);
  if (distribution.top_k == 0 && distribution.top_p >= 1) return logits;
  const Tensor dropped = logits < cutoffs(logits, distribution);
  if (always_kept.defined()) dropped.scatter_(1, always_kept.unsqueeze(1), false);
  return logits.masked_fill(dropped, -INFINITY);
}

// random_bits() for every key and token, in int64 arithmetic.
Tensor uniform_noise(const Tensor& keys, int64_t width) {
  constexpr int64_t kLow = 0xffffffff;
  const auto fold = [](const Tensor& x, int shift) { return x ^ at::bitwise_right_shift(x, shift); };
  Tensor x = at::arange(width, keys.options());
  for (const int shift : {0, 32}) {
    x = x ^ (at::bitwise_right_shift(keys.unsqueeze(1), shift) & kLow);
    x = (fold(x, 16) * int64_t{kScramblers[0]}) & kLow;
    x = (fold(x, 13) * int64_t{kScramblers[1]}) & kLow;
  }
  return unit_interval(at::bitwise_right_shift(x, 32 - kRandomBits).to(at::kFloat));
}

}  // namespace

Draws sample(const Tensor& all_logits, const Tensor& rows, const Tensor& keys, const Distribution& distribution) {
  const Tensor logits = truncate(all_logits, distribution);
  if (!has_kernels(logits)) {
    const Tensor logprobs = (logits.index_select(0, rows) / divisor(distribution)).log_softmax(1);
    const Tensor noisy =
        distribution.temperature > 0 ? logprobs - (-uniform_noise(keys, logits.size(1)).log()).log() : logprobs;
    const Tensor tokens = noisy.argmax(1, true);
    return {tokens.squeeze(1), logprobs.gather(1, tokens).squeeze(1)};
  }
  const Draws draws{at::empty_like(rows), at::empty(rows.sizes(), at::kFloat)};
  cpu::kernels().sample({logits.size(1), cpu::rows(logits), distribution.temperature}, rows.numel(),
                        rows.const_data_ptr<int64_t>(), keys.const_data_ptr<int64_t>(),
                        draws.tokens.data_ptr<int64_t>(), cpu::floats(draws.logprobs));
  return draws;
}

Scores score(const Tensor& all_logits, const Tensor& targets, const Distribution& distribution,
             std::optional<at::ScalarType> gradient_dtype) {
  const Tensor logits = truncate(all_logits, distribution, targets);
  if (!has_kernels(logits)) {
    const Tensor all = (logits / divisor(distribution)).log_softmax(1), index = targets.unsqueeze(1);
    const Tensor logprobs = all.gather(1, index);
    if (!gradient_dtype) return {logprobs.squeeze(1), {}};
    const Tensor d_logits = all.exp().scatter_(1, index, logprobs.expm1()) / -divisor(distribution);
    return {logprobs.squeeze(1), d_logits.to(*gradient_dtype)};
  }
  const Scores scores{at::empty(targets.sizes(), at::kFloat),
                      gradient_dtype ? at::empty(logits.sizes(), *gradient_dtype) : Tensor()};
  cpu::kernels().score({logits.size(1), cpu::rows(logits), distribution.temperature}, targets.numel(),
                       targets.const_data_ptr<int64_t>(), cpu::floats(scores.logprobs), cpu::rows(scores.d_logits));
  return scores;
}

Tensor dropout_mask(const std::vector<uint64_t>& keys, uint64_t salt, int64_t width, float rate, at::Device device) {
  const Tensor mask = at::empty({std::ssize(keys), width}, at::kFloat);
  float* values = cpu::floats(mask);
  const uint32_t threshold = rate * (1 << kRandomBits);
  const float kept = 1 / (1 - rate);
  at::parallel_for(0, keys.size(), 16, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const uint64_t key = subkey(keys[row], salt);
      for (int64_t c = 0; c < width; ++c)
        values[row * width + c] = random_bits(uint32_t(c), key) < threshold ? 0 : kept;
    }
  });
  return mask.to(device);
}

}  // namespace dochop::ops
