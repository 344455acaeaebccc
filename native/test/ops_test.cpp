// Each fused operation against its reference, values and gradients, at awkward sizes.
#include "ops/attention.h"
#include "ops/delta.h"
#include "ops/matmul.h"
#include "ops/resize.h"
#include "ops/rowwise.h"
#include "ops/softmax.h"
#include "test/check.h"

namespace dochop::test {
namespace {

using Operation = std::function<Tensor(const Tensors&)>;

// The reference runs in float on the same values, so that its own rounding does not count.
void compare(const std::string& what, const Tensors& inputs, const Operation& operation) {
  Tensor d_out;
  const auto run = [&](bool as_float) {
    Tensors leaves;
    for (const Tensor& input : inputs)
      leaves.push_back((as_float ? input.to(at::kFloat) : input).detach().requires_grad_());
    Tensors results = {operation(leaves)};
    if (!d_out.defined()) d_out = at::randn_like(results[0]);
    results[0].backward(d_out.to(results[0].scalar_type()));
    for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
    return results;
  };
  const Tensors actual = run(false), expected = with_references([&] { return run(true); });
  for (size_t i = 0; i < actual.size(); ++i) {
    expect_close(actual[i], expected[i], tolerance_for(inputs[0].scalar_type()),
                 c10::str(what, ' ', inputs[0].sizes(), " result ", i));
  }
}

void for_each_trial(const std::function<void(at::ScalarType)>& trial) {
  for (int i = 0; i < 24; ++i) trial(i % 2 ? at::kFloat : at::kBFloat16);
}

// Rows with a gap between them, as slices of a fused projection have.
Tensor strided(std::vector<int64_t> shape, at::ScalarType dtype) {
  const int64_t width = shape.back();
  shape.back() += 3;
  return at::randn(shape, dtype).narrow(-1, 1, width);
}

// A random forest in depth-first order: each token's parent, or -1.
std::vector<int32_t> random_parents(int64_t count) {
  std::vector<int32_t> parents = {-1};
  for (int32_t token = 1; token < count; ++token) {
    int32_t parent = token - 1;
    for (int64_t climb = pick({1, 5, 50}) * (at::rand({}).item<float>() < 0.05); climb > 0 && parent >= 0; --climb)
      parent = parents[parent];
    parents.push_back(parent);
  }
  return parents;
}

const Test products("matmul", [] {
  for_each_trial([](at::ScalarType dtype) {
    const int64_t rows = pick({1, 7, 13, 150, 301}), inputs = pick({1, 31, 64, 1700}), outputs = pick({1, 33, 96, 250});
    const Tensor x = strided({rows, inputs}, dtype), weight = at::randn({outputs, inputs}, dtype) / std::sqrt(inputs);
    const Tensor side_x = at::randn({rows, 5}, dtype), side = at::randn({outputs, 5}, dtype);
    const Tensor bias = at::randn({outputs}), residual = at::randn({rows, outputs});
    const auto run = [&](at::ScalarType type) {
      const ops::Matrix packed(weight, type), packed_side(side.t().contiguous().t(), type);
      const Tensor y = ops::matmul(x, packed, at::kFloat, {side_x, &packed_side, bias, true, residual});
      return Tensors{y, ops::matmul(residual, packed.transposed(), type), packed.rows(at::arange(outputs).flip(0)),
                     ops::matmul(x, packed.slice(outputs > 32 ? 32 : 0, outputs), type)};
    };
    const Tensors actual = run(dtype), expected = with_references([&] { return run(at::kFloat); });
    for (size_t i = 0; i < actual.size(); ++i) {
      expect_close(actual[i], expected[i], tolerance_for(dtype), c10::str(x.sizes(), weight.sizes(), " result ", i));
    }
  });
});

const Test rowwise("norms, gates and rotation", [] {
  for_each_trial([](at::ScalarType dtype) {
    const int64_t rows = pick({1, 5, 700}), width = pick({6, 31, 33, 128});
    const Tensor x = strided({rows, width}, dtype), weight = at::randn({width});
    for (const Tensor& bias : {Tensor(), at::randn({width})}) {
      compare("norm", {x},
              [&](const Tensors& in) { return ops::norm(in[0], weight, bias, 1e-5, in[0].scalar_type()); });
    }
    for (const ops::Opening opening : {ops::Opening::kSilu, ops::Opening::kSigmoid}) {
      compare("gate", {x, strided({rows, width}, dtype) * pick({1, 60})},
              [&](const Tensors& in) { return ops::gate(in[0], in[1], opening); });
    }
    const auto rotation = ops::Rotation::by(at::randn({rows, width / pick({2, 4})}));
    compare("rotate", {strided({rows, 3, width}, dtype)},
            [&](const Tensors& in) { return ops::rotate(in[0], rotation); });
    const Tensor sources = at::randint(-1, rows, {rows + 2, 4}, at::kInt), filter = at::randn({4, width});
    compare("convolve", {x}, [&](const Tensors& in) { return ops::convolve(in[0], sources, filter); });
  });
});

const Test attention("attention over a forest", [] {
  for_each_trial([](at::ScalarType dtype) {
    const int64_t count = pick({1, 33, 129, 400}), kv_heads = pick({1, 3}), heads = kv_heads * pick({1, 3, 4}),
                  width = pick({10, 64, 72});
    const std::vector<int32_t> parents = random_parents(count);
    std::vector<int32_t> ends(count);
    for (int32_t token = 0; token < count; ++token) {
      for (int32_t node = token; node >= 0; node = parents[node]) ends[node] = token + 1;
    }
    const ops::Visibility tree{at::arange(count, at::kInt), to_tensor(ends, at::kCPU)};
    const Tensors qkv = {strided({count, heads, width}, dtype), strided({count, kv_heads, width}, dtype),
                         strided({count, kv_heads, width}, dtype)};
    if (count > 1) compare("attend", qkv, [&](const Tensors& in) { return ops::attend(in[0], in[1], in[2], tree); });

    const Tensor slots = at::randperm(count + 9, at::kInt).narrow(0, 0, count),
                 cache = at::zeros({2, count + 9, kv_heads, width}, dtype);
    ops::store_rows(cache[0], slots, qkv[1]), ops::store_rows(cache[1], slots, qkv[2]);
    expect_close(ops::attend(qkv[0], cache[0], cache[1], {tree.first, tree.end, slots}),
                 with_references([&] { return ops::attend(qkv[0], qkv[1], qkv[2], tree); }), tolerance_for(dtype),
                 "from a cache");

    // A decode step: the last few tokens, over the keys that they see.
    const int64_t skipped = std::max<int64_t>(0, count - 9);
    const ops::Visibility few{(tree.first - skipped).clamp_min(0), (tree.end - skipped).clamp_min(0), slots};
    const auto step = [&] { return ops::attend(qkv[0].slice(0, skipped), cache[0], cache[1], few); };
    expect_close(step(), with_references(step), tolerance_for(dtype), "a few queries");
  });
});

const Test delta("the delta rule over a forest", [] {
  for_each_trial([](at::ScalarType dtype) {
    const int64_t key_heads = pick({1, 2}), heads = key_heads * pick({1, 2}), key_width = pick({16, 48}),
                  value_width = pick({16, 32});
    std::vector<ops::Run> runs;
    for (int64_t i = 0, begin = 0; i < 4; ++i, begin = runs.back().end) {
      runs.push_back({begin, begin + pick({1, 2, 31, 33, 70}), at::randint(-1, i, {}, at::kLong).item<int64_t>()});
      if (pick({0, 1})) runs.back().initial = at::randn({heads, key_width, value_width});
    }
    const int64_t count = runs.back().end;
    Tensors finals;
    compare("delta",
            {strided({count, key_heads, key_width}, dtype), strided({count, key_heads, key_width}, dtype),
             strided({count, heads, value_width}, dtype), -at::rand({count, heads}).pow(4) * pick({1, 30}),
             at::rand({count, heads})},
            [&](const Tensors& in) {
              finals.push_back(runs[2].final = at::empty({heads, key_width, value_width}));
              return ops::delta_rule(in[0], in[1], in[2], in[3], in[4], runs);
            });
    expect_close(finals[0], finals[1], 1e-5, "final state");
  });
});

const Test sampling("sampling and scoring", [] {
  for_each_trial([](at::ScalarType dtype) {
    const int64_t width = pick({9, 100, 4099});
    const ops::Distribution distribution{pick({0, 7, 10}) / 10.f, pick({0, 5}), pick({9, 10}) / 10.f,
                                         at::tensor({0, 3}, at::kLong)};
    const Tensor logits = at::randn({6, width}) * pick({1, 5}), rows = at::randint(6, {40}, at::kLong);
    const Tensor keys = at::empty({40}, at::kLong).random_(INT64_MIN, INT64_MAX);
    const auto run = [&] {
      const ops::Draws draws = ops::sample(logits, rows, keys, distribution);
      const ops::Scores scores = ops::score(logits.index_select(0, rows), draws.tokens, distribution, dtype);
      expect_close(scores.logprobs, draws.logprobs, 1e-6, "the trainer's log-probabilities");
      return Tensors{draws.tokens, draws.logprobs, scores.d_logits};
    };
    const Tensors actual = run(), expected = with_references(run);
    expect_close(actual[0], expected[0], 0, "tokens");
    expect_close(actual[1], expected[1], 1e-4, "log-probabilities");
    expect_close(actual[2], expected[2], tolerance_for(dtype), "gradient");
  });
});

const Test frequencies("draws follow the distribution", [] {
  constexpr int64_t kDraws = 40000;
  const Tensor logits = at::tensor({.1f, .4f, 9.f, .2f, .25f, .05f}).log().unsqueeze(0),
               banned = at::tensor({2}, at::kLong);
  const auto expect_shares = [&](const ops::Distribution& distribution, at::ArrayRef<float> weights) {
    const Tensor keys = at::empty({kDraws}, at::kLong).random_(INT64_MIN, INT64_MAX);
    const Tensor counts =
        ops::sample(logits, at::zeros({kDraws}, at::kLong), keys, distribution).tokens.bincount({}, 6);
    expect_close(counts / kDraws, at::tensor(weights) / at::tensor(weights).sum(), 0.02, "shares");
    expect_close(counts > 0, at::tensor(weights) > 0, 0, "support");
  };
  expect_shares({1, 0, 1, banned}, {.1, .4, 0, .2, .25, .05});
  expect_shares({.5, 0, 1, banned}, {.01, .16, 0, .04, .0625, .0025});
  expect_shares({1, 2, 1, banned}, {0, .4, 0, 0, .25, 0});
  expect_shares({1, 0, .7, banned}, {0, .4, 0, .2, .25, 0});
});

const Test resizing("bicubic resizing gives libtorch's bytes", [] {
  for_each_trial([](at::ScalarType) {
    const Tensor pixels = at::randint(256, {pick({3, 50, 333}), pick({2, 64, 201}), 3}, at::kByte);
    const int64_t height = pick({32, 50, 400}), width = pick({7, 64, 256});
    const Tensor expected = at::_upsample_bicubic2d_aa(pixels.permute({2, 0, 1}).unsqueeze(0), {height, width}, false);
    expect_close(ops::resize(pixels, height, width, ops::Filter::kBicubic), expected[0].permute({1, 2, 0}), 0,
                 "pixels");
  });
});

}  // namespace
}  // namespace dochop::test
