#include "engine/losses.h"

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
  return backpropagate(model, adapter, samples, {}, batching,
                       [=](size_t, const Tensor& logprobs) { return -logprobs.sum() / tokens; });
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

  Scored scored = backpropagate(model, adapter, samples, distribution, batching, [&](size_t i, const Tensor& logprobs) {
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
  return scored;
}

}  // namespace dochop
