// The whole engine on the fused kernels, against itself on the references.
#include "check/tiny.h"
#include "engine/optimizer.h"
#include "test/test.h"

namespace dochop::test {
namespace {

// Samples two groups, backpropagates GRPO, and returns the tokens and the gradient.
Tensors grpo_step(const Batching& batching, const Tiny::Sampling& sampling) {
  const Tiny tiny(at::TensorOptions(device).dtype(at::kFloat));
  const Tiny::Rollouts sampled = tiny.sample(sampling);
  grpo(*tiny.model, *tiny.adapter, sampled.groups, tiny.distribution, batching,
       {GrpoSettings::Denominator::kTokens, 40, 0, 0.2, 0.2, false});
  return {at::tensor(sampled.tokens), tiny.adapter->gradient};
}

void expect_same_step(const Tensors& actual, const Tensors& expected) {
  expect_close(actual[0], expected[0], 0, "tokens");
  expect_close(actual[1], expected[1], 1e-4, "gradient");
  require<Error>(expected[1].norm().item<double>() > 0.1, "the gradient is too small to tell");
}

const Test against_references("a GRPO step equals the references'", [] {
  const auto plain = [] { return grpo_step({}, {.tokens = 24}); };
  const auto paused = [] { return grpo_step({.dropout = 0.3}, {.tokens = 24, .pauses = {3, 9, 12, 20, 33, 47, 60}}); };
  expect_same_step(plain(), with_references(plain));
  expect_same_step(paused(), with_references(paused));
});

const Test unshared("sharing, drafting, running ahead and checkpointing change nothing", [] {
  expect_same_step(grpo_step({.dropout = 0.3}, {.tokens = 24}),
                   grpo_step({.rows = 1, .checkpointing = true, .dropout = 0.3}, {.tokens = 24, .drafting = false}));
});

const Test rounded("a bfloat16 gradient is about as exact as the references'", [] {
  const auto gradient = [](at::ScalarType dtype) {
    const Tiny tiny(at::TensorOptions(device).dtype(dtype));
    const Prompt prompt{{1, 2, 3, 4}};
    sft(*tiny.model, *tiny.adapter, {{prompt, {{{{7, 8, 9}}}, {{{7, 8, 10, 11}}}, {{{12, 13}}}}}}, {});
    return tiny.adapter->gradient;
  };
  const Tensor exact = gradient(at::kFloat), plain = with_references([&] { return gradient(at::kBFloat16); });
  const double plain_error = ((plain - exact).norm() / exact.norm()).item<double>();
  expect_close(gradient(at::kBFloat16), exact, 1.5 * plain_error, "gradient");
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
    expect_close(at::tensor(optimizer.step(adapter, {{step, 0.01, 0.9, 0.99, 1e-8, 0.5}, 1})), gradient.norm().view(1),
                 1e-6, "norm");
  }
  adapter.gradient = at::full_like(expected, NAN);
  bool refused = false;
  try {
    optimizer.step(adapter, {{4, 0.01, 0.9, 0.99, 1e-8, 0.5}, 1});
  } catch (const Error&) {
    refused = true;
  }
  require<Error>(refused, "a NaN gradient was applied");
  expect_close(adapter.weights, expected, 1e-5, "weights");
});

}  // namespace
}  // namespace dochop::test
