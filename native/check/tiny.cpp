#include "check/tiny.h"

#include "engine/scheduler.h"

namespace dochop::check {
namespace {

constexpr int32_t kImage = 69, kStop = 5;

ModelSpec tiny_spec() {
  using enum Mixing;
  const DecoderSpec decoder{
      .prefix = "decoder",
      .layers = {kDelta, kAttention, kDelta},
      .vocabulary = 70,
      .width = 40,
      .mlp_width = 56,
      .tied_head = false,
      .norm_epsilon = 1e-2,  // large, or normalising a faint head would magnify bfloat16's rounding
      .norm_offset = 0,
      .heads = 4,
      .kv_heads = 2,
      .head_width = 24,
      .query_key_norm = true,
      .output_gate = true,
      .rope_frequencies = {1, .3, .1},
      .rope_axes = {0, 1, 2},
      .delta = ops::DeltaSizes{2, 4, 16, 32, 4},
  };
  return {decoder, TowerSpec{TowerKind::kQwen, kImage, 2, 24, 36, 2, 1e-6, 4, 5, 2, {.5, .4, .3}, {.2, .3, .4}, {0}}};
}

}  // namespace

Tiny::Tiny(at::TensorOptions options) : model(std::make_shared<Model>(tiny_spec(), Weights::random(options))) {
  at::manual_seed(1);
  std::vector<Adapter::Target> targets;
  for (const auto& modules : model->linears) {
    for (const Module& module : modules) targets.push_back({module.name, module.in_tower ? 3 : 8, 1});
  }
  adapter = std::make_shared<Adapter>(model->linears, targets, options, 0);
  adapter->weights.copy_(at::randn(adapter->weights.sizes()) * 0.05), adapter->refresh();
  const ImagePlan plan{ops::Filter::kBicubic, {{16, 24, true, true}}};
  image = std::make_shared<Image>(model->tower, at::randint(256, {30, 20, 3}, at::kByte), plan, true);
  distribution = {.temperature = 0.6, .banned = at::tensor({kImage}, at::kLong).to(options.device())};
}

Tiny::Rollouts Tiny::sample(const Sampling& sampling) const {
  Generation generation;
  for (const int32_t question : {7, 8}) {
    const Prompt prompt{{1, kImage, kImage, kImage, kImage, kImage, kImage, 2, question}, {image}};
    generation.requests.push_back({prompt, uint64_t(question), {}, std::vector<Completion>(sampling.samples)});
  }
  generation.distribution = distribution;
  generation.max_tokens = sampling.tokens, generation.stop_tokens = {kStop};
  generation.drafting = generation.merging = sampling.drafting;
  generation.pause_tokens = sampling.pauses, generation.resume = [](const Tokens&) { return Tokens{40, 41}; };

  Rollouts all;
  generation.done = [&](Generation& finished, std::exception_ptr error) {
    if (error) std::rethrow_exception(error);
    for (const Generation::Request& request : finished.requests) {
      Group& group = all.groups.emplace_back(Group{request.prompt, {}});
      for (const Completion& completion : request.completions) {
        group.rollouts.push_back({completion, double(group.rollouts.size())});
        all.tokens.insert(all.tokens.end(), completion.tokens.begin(), completion.tokens.end());
        all.logprobs.insert(all.logprobs.end(), completion.logprobs.begin(), completion.logprobs.end());
      }
    }
  };
  Scheduler scheduler(model, adapter);
  for (scheduler.add(generation); !scheduler.idle();) scheduler.step();
  return all;
}

}  // namespace dochop::check
