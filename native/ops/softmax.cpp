#include "ops/softmax.h"

#include "ops/random.h"
#include "ops/views.h"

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
Tensor random_integers(const Tensor& keys, int64_t width) {
  constexpr int64_t kLow = 0xffffffff;
  const auto fold = [](const Tensor& x, int shift) { return x ^ at::bitwise_right_shift(x, shift); };
  Tensor x = at::arange(width, keys.options());
  for (const int shift : {0, 32}) {
    x = x ^ (at::bitwise_right_shift(keys.unsqueeze(1), shift) & kLow);
    x = (fold(x, 16) * int64_t{kFirstScrambler}) & kLow;
    x = (fold(x, 13) * int64_t{kSecondScrambler}) & kLow;
  }
  return at::bitwise_right_shift(x, 32 - kRandomBits);
}

Tensor gumbel_noise(const Tensor& keys, int64_t width) {
  return -(-unit_interval(random_integers(keys, width).to(at::kFloat)).log()).log();
}

}  // namespace

Draws Draws::join(const std::vector<Draws>& parts) {
  if (parts.size() == 1) return parts[0];
  Tensors all_tokens, all_logprobs;
  for (const Draws& part : parts) all_tokens.push_back(part.tokens), all_logprobs.push_back(part.logprobs);
  return {at::cat(all_tokens), at::cat(all_logprobs)};
}

Draws sample(const Tensor& all_logits, const Tensor& rows, const Tensor& keys, const Distribution& distribution) {
  const Tensor logits = truncate(all_logits, distribution);
  const raw::Kernels* kernels = kernels_for(Kernel::kSoftmax, logits.device());
  if (!kernels) {
    const Tensor logprobs = (logits.index_select(0, rows) / divisor(distribution)).log_softmax(1);
    const Tensor noisy = distribution.temperature > 0 ? logprobs + gumbel_noise(keys, logits.size(1)) : logprobs;
    const Tensor tokens = noisy.argmax(1, true);
    return {tokens.squeeze(1), logprobs.gather(1, tokens).squeeze(1)};
  }
  const Draws draws{at::empty_like(rows), at::empty(rows.sizes(), logits.options())};
  kernels->sample({logits.size(1), raw::rows(logits), distribution.temperature}, rows.numel(), raw::longs(rows),
                  raw::longs(keys), raw::longs(draws.tokens), raw::floats(draws.logprobs));
  return draws;
}

Scores score(const Tensor& all_logits, const Tensor& targets, const Distribution& distribution,
             std::optional<at::ScalarType> gradient_dtype) {
  const Tensor logits = truncate(all_logits, distribution, targets);
  const raw::Kernels* kernels = kernels_for(Kernel::kSoftmax, logits.device());
  if (!kernels) {
    const Tensor all = (logits / divisor(distribution)).log_softmax(1), index = targets.unsqueeze(1);
    const Tensor logprobs = all.gather(1, index);
    if (!gradient_dtype) return {logprobs.squeeze(1), {}};
    const Tensor d_logits = all.exp().scatter_(1, index, logprobs.expm1()) / -divisor(distribution);
    return {logprobs.squeeze(1), d_logits.to(*gradient_dtype)};
  }
  const Scores scores{at::empty(targets.sizes(), logits.options()),
                      gradient_dtype ? at::empty_like(logits, *gradient_dtype) : Tensor()};
  kernels->score({logits.size(1), raw::rows(logits), distribution.temperature}, targets.numel(), raw::longs(targets),
                 raw::floats(scores.logprobs), raw::rows(scores.d_logits));
  return scores;
}

Tensor dropout_mask(const Tensor& keys, uint64_t salt, int64_t width, float rate) {
  const uint32_t threshold = rate * (1 << kRandomBits);
  const float kept = 1 / (1 - rate);
  const raw::Kernels* kernels = kernels_for(Kernel::kDropout, keys.device());
  if (!kernels) {
    std::vector<int64_t> salted = to_vector<int64_t>(keys);
    for (int64_t& key : salted) key = subkey(key, salt);
    return (random_integers(to_tensor(salted, keys.device()), width) >= int64_t{threshold}).to(at::kFloat) * kept;
  }
  const Tensor mask = at::empty({keys.numel(), width}, keys.options().dtype(at::kFloat));
  kernels->dropout({keys.numel(), width, raw::longs(keys), salt, threshold, kept}, raw::floats(mask));
  return mask;
}

}  // namespace dochop::ops
