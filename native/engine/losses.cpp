#include "engine/losses.h"

#include <numeric>
#include <set>

#include "ops/update.h"

namespace dochop {
namespace {

std::vector<double> advantages_of(const std::vector<Group>& groups, at::Device device) {
  std::vector<double> rewards;
  std::vector<int64_t> bounds = {0};
  for (const Group& group : groups) {
    for (const Rollout& rollout : group.rollouts) {
      require(std::isfinite(rollout.reward), "a reward must be a finite number, not ", rollout.reward);
      rewards.push_back(rollout.reward);
    }
    if (!group.rollouts.empty()) bounds.push_back(std::ssize(rewards));
  }
  return to_vector<double>(ops::advantages(to_tensor(rewards, device), bounds));
}

struct Role {
  size_t pair;
  int sign = 0;  // 1 if chosen, -1 if rejected
};

std::vector<Role> roles_in(const std::vector<Pair>& pairs, size_t rollouts) {
  std::vector<Role> roles(rollouts);
  for (size_t pair = 0; pair < pairs.size(); ++pair) {
    for (const int sign : {1, -1}) {
      for (const size_t i : sign > 0 ? pairs[pair].chosen : pairs[pair].rejected) {
        require(i < rollouts && roles[i].sign == 0, "a pair names a rollout that is missing, or is in another pair");
        roles[i] = {pair, sign};
      }
    }
  }
  require(std::ranges::all_of(roles, &Role::sign), "every rollout must be in a pair");
  return roles;
}

// How much more the policy prefers the chosen side than the reference does.
double gain(const Pair& pair, const std::vector<Logprobs>& logprobs) {
  const auto total = [&](const Indices& side) {
    double sum = 0;
    for (const size_t i : side) sum = std::accumulate(logprobs[i].begin(), logprobs[i].end(), sum);
    return sum;
  };
  return total(pair.chosen) - total(pair.rejected) - pair.reference;
}

}  // namespace

std::vector<Sample> samples_of(const std::vector<Group>& groups) {
  std::vector<Sample> samples;
  for (const Group& group : groups) {
    for (const Rollout& rollout : group.rollouts) samples.push_back({&group.prompt, &rollout});
  }
  return samples;
}

Scored sft(const Model& model, Adapter& adapter, const std::vector<Group>& groups, const Batching& batching) {
  const std::vector<Sample> samples = samples_of(groups);
  double tokens = 0;
  for (const Sample& sample : samples) tokens += sample.reply->chosen_count();
  Scored scored =
      backpropagate(model, adapter, samples, {}, batching,
                    [=](size_t, const Tensor& logprobs, const Scored&) { return -logprobs.sum() / tokens; });
  scored.count = tokens;
  return scored;
}

Scored grpo(const Model& model, Adapter& adapter, const std::vector<Group>& groups,
            const ops::Distribution& distribution, const Batching& batching, const GrpoSettings& settings) {
  struct Useful {
    const Rollout* rollout;
    double advantage;
    size_t index;  // among all the rollouts
  };
  std::vector<Useful> useful;
  std::vector<Sample> samples;
  size_t count = 0, tokens = 0;
  const std::vector<double> advantages = advantages_of(groups, model.device());
  for (const Group& group : groups) {
    for (size_t i = 0; i < group.rollouts.size(); ++i, ++count) {
      const Rollout& rollout = group.rollouts[i];
      if (settings.mask_truncated && rollout.truncated) continue;
      tokens += rollout.chosen_count();
      if (advantages[count] == 0 && settings.kl_weight == 0) continue;
      require(rollout.old.empty() || std::ssize(rollout.old) == rollout.chosen_count(),
              "each token needs one old log-probability");
      require(settings.kl_weight == 0 || std::ssize(rollout.reference) == rollout.chosen_count(),
              "KL needs each token's reference log-probability");
      useful.push_back({&rollout, advantages[count], count});
      samples.push_back({&group.prompt, &rollout});
    }
  }

  Scored scored = backpropagate(
      model, adapter, samples, distribution, batching, [&](size_t i, const Tensor& logprobs, const Scored&) {
        const auto [rollout, advantage, index] = useful[i];
        const Tensor ratio =
            (logprobs - (rollout->old.empty() ? logprobs.detach() : to_tensor(rollout->old, model.device()))).exp();
        Tensor loss =
            -at::minimum(ratio * advantage, ratio.clamp(1 - settings.clip_low, 1 + settings.clip_high) * advantage);
        if (settings.kl_weight != 0) {
          const Tensor gap = to_tensor(rollout->reference, model.device()) - logprobs;
          loss = loss + settings.kl_weight * (gap.expm1() - gap) * ratio;
        }
        using enum GrpoSettings::Denominator;
        const int64_t length = settings.denominator == kSequence ? logprobs.numel() : settings.max_tokens;
        return loss.sum() / double(settings.denominator == kTokens ? tokens : count * length);
      });

  std::vector<Logprobs> by_rollout(count);
  for (size_t i = 0; i < useful.size(); ++i) by_rollout[useful[i].index] = std::move(scored.logprobs[i]);
  scored.logprobs = std::move(by_rollout);
  scored.count = settings.denominator == GrpoSettings::Denominator::kTokens ? tokens : count;
  return scored;
}

// A pair's gradient is that of its log-probabilities, times a slope that depends on both sides. A pair that spans
// micro-batches is therefore scored beforehand, so that no more than one micro-batch is ever held.
Scored dpo(const Model& model, Adapter& adapter, const std::vector<Group>& groups, const Batching& batching,
           const std::vector<Pair>& pairs, double beta) {
  const std::vector<Sample> samples = samples_of(groups);
  const std::vector<Role> roles = roles_in(pairs, samples.size());
  std::vector<int> batches(pairs.size());  // that each pair lies in
  for (const Indices& batch : plan_micro_batches(model, samples, batching.rows)) {
    std::set<size_t> present;
    for (const size_t i : batch) present.insert(roles[i].pair);
    for (const size_t pair : present) ++batches[pair];
  }

  std::vector<Sample> spanning;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (batches[roles[i].pair] > 1) spanning.push_back(samples[i]);
  }
  const Scored early = score(model, &adapter, spanning, {}, batching);
  std::vector<Logprobs> known(samples.size());
  for (size_t i = 0, next = 0; i < samples.size(); ++i) {
    if (batches[roles[i].pair] > 1) known[i] = early.logprobs[next++];
  }

  const double count = pairs.size();
  Scored scored =
      backpropagate(model, adapter, samples, {}, batching, [&](size_t i, const Tensor& logprobs, const Scored& so_far) {
        const auto [pair, sign] = roles[i];
        const double margin = beta * gain(pairs[pair], batches[pair] > 1 ? known : so_far.logprobs);
        return logprobs.sum() * (-sign * beta / (1 + std::exp(margin)) / count);
      });
  scored.loss = 0, scored.count = count;
  for (const Pair& pair : pairs) {
    const double margin = beta * gain(pair, scored.logprobs);
    scored.loss += (std::max(-margin, 0.) + std::log1p(std::exp(-std::abs(margin)))) / count;
  }
  return scored;
}

}  // namespace dochop
