// The whole engine on the fused kernels, against itself on the references: the path that other devices take.
#include "engine/losses.h"
#include "engine/optimizer.h"
#include "engine/scheduler.h"
#include "test/check.h"

namespace dochop::test {
namespace {

constexpr int32_t kImage = 69;

// Both kinds of mixer, every option of attention, and DeepStack.
ModelSpec hybrid_spec() {
  using enum Mixing;
  return {DecoderSpec{"decoder",
                      {kDelta, kAttention, kDelta},
                      70,
                      40,
                      52,
                      false,
                      1e-6,
                      0,
                      4,
                      2,
                      24,
                      true,
                      true,
                      {1, .3, .1},
                      {0, 1, 2},
                      DeltaSpec{2, 4, 16, 32, 4}},
          TowerSpec{TowerKind::kQwen, kImage, 2, 24, 36, 2, 1e-6, 4, 5, 2, {.5, .4, .3}, {.2, .3, .4}, {0}}};
}

// Samples two groups, backpropagates GRPO, and returns the tokens and the gradient.
Tensors grpo_step(const Batching& batching, bool drafting) {
  at::manual_seed(1);
  const auto model = std::make_shared<Model>(hybrid_spec(), Weights::random(at::kFloat));
  std::vector<Adapter::Target> targets;
  for (const auto& modules : model->linears) {
    for (const Module& module : modules) targets.push_back({module.name, 3, 2});
  }
  const auto adapter = std::make_shared<Adapter>(model->linears, targets, model->options, 0);
  adapter->weights.normal_(0, 0.05), adapter->refresh();

  const ImagePlan plan{ops::Filter::kBicubic, {{16, 24, true, true}}};
  const auto image = std::make_shared<Image>(model->tower, at::randint(256, {30, 20, 3}, at::kByte), plan, true);
  Generation generation;
  for (const int32_t question : {7, 8}) {
    const Prompt prompt{{1, kImage, kImage, kImage, kImage, kImage, kImage, 2, question}, {image}};
    generation.requests.push_back({prompt, uint64_t(question), {}, std::vector<Completion>(4)});
  }
  generation.distribution = {.temperature = 0.3, .banned = at::tensor({kImage}, at::kLong)};
  generation.max_tokens = 40, generation.stop_tokens = {5};
  generation.drafting = generation.merging = drafting;

  std::vector<Group> groups;
  Tokens tokens;
  generation.done = [&](Generation& finished, std::exception_ptr error) {
    if (error) std::rethrow_exception(error);
    for (const Generation::Request& request : finished.requests) {
      groups.push_back({request.prompt, {}});
      for (const Completion& completion : request.completions) {
        groups.back().rollouts.push_back({completion, double(groups.back().rollouts.size())});
        tokens.insert(tokens.end(), completion.tokens.begin(), completion.tokens.end());
      }
    }
  };
  Scheduler scheduler(model, adapter);
  for (scheduler.add(generation); !scheduler.idle();) scheduler.step();

  grpo(*model, *adapter, groups, generation.distribution, batching,
       {GrpoSettings::Denominator::kTokens, 40, 0, 0.2, 0.2, false});
  return {to_tensor(tokens, at::kCPU), adapter->gradient};
}

void expect_same_step(const Tensors& actual, const Tensors& expected) {
  expect_close(actual[0], expected[0], 0, "tokens");
  expect_close(actual[1], expected[1], 1e-4, "gradient");
  require<Error>(expected[1].norm().item<double>() > 0.1, "the gradient is too small to tell");
}

const Test against_references("a GRPO step equals the references'", [] {
  for (const Batching batching : {Batching{}, Batching{.dropout = 0.3}}) {
    expect_same_step(grpo_step(batching, true), with_references([&] { return grpo_step(batching, true); }));
  }
});

const Test unshared("sharing, drafting and checkpointing change nothing", [] {
  expect_same_step(grpo_step({.dropout = 0.3}, true),
                   grpo_step({.rows = 1, .checkpointing = true, .dropout = 0.3}, false));
});

const Test optimiser("AdamW follows its formula, and refuses a gradient that is not finite", [] {
  Adapter adapter({{{"layer", 5, 7, false}}}, {{"layer", 2, 1}}, at::kFloat, 0);
  AdamW optimizer;
  Tensor expected = adapter.weights.clone(), mean = at::zeros_like(expected), square = at::zeros_like(expected);
  for (int64_t step = 1; step <= 3; ++step) {
    const Tensor gradient = at::randn_like(expected) * (step == 2 ? 0.01 : 1),
                 clipped = gradient / gradient.norm().clamp_min(1);
    mean = 0.9 * mean + 0.1 * clipped, square = 0.99 * square + 0.01 * clipped.square();
    expected = expected * (1 - 0.01 * 0.5) -
               0.01 * mean / (1 - std::pow(0.9, step)) / ((square / (1 - std::pow(0.99, step))).sqrt() + 1e-8);
    adapter.gradient = gradient.clone();
    expect_close(at::tensor(optimizer.step(adapter, {step, 0.01, 0.9, 0.99, 1e-8, 0.5, 1})), gradient.norm().view(1),
                 1e-6, "norm");
  }
  adapter.gradient = at::full_like(expected, NAN);
  bool refused = false;
  try {
    optimizer.step(adapter, {4, 0.01, 0.9, 0.99, 1e-8, 0.5, 1});
  } catch (const Error&) {
    refused = true;
  }
  require<Error>(refused, "a NaN gradient was applied");
  expect_close(adapter.weights, expected, 1e-5, "weights");
});

}  // namespace
}  // namespace dochop::test
