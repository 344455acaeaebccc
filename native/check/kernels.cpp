// A trial for each kernel. The tests run many of them, and the first use of a card a few.
#include "check/tiny.h"
#include "check/trial.h"
#include "ops/delta.h"
#include "ops/update.h"

namespace dochop::check {
namespace {

Tensor random_keys(int64_t count, const Trial& t) {
  return at::empty({count}, at::kLong).random_(INT64_MIN, INT64_MAX).to(t.device);
}

// A random forest in depth-first order.
ops::Visibility random_forest(int64_t count, const Trial& t) {
  std::vector<int32_t> parents = {-1}, ends(count);
  for (int32_t token = 1; token < count; ++token) {
    int32_t parent = token - 1;
    for (int64_t climb = t.pick({1, 50, 5}) * (at::rand({}).item<float>() < 0.05); climb > 0 && parent >= 0; --climb)
      parent = parents[parent];
    parents.push_back(parent);
  }
  for (int32_t token = 0; token < count; ++token) {
    for (int32_t node = token; node >= 0; node = parents[node]) ends[node] = token + 1;
  }
  return {at::arange(count, at::kInt).to(t.device), to_tensor(ends, t.device)};
}

void matmul(const Trial& t) {
  const int64_t inputs = t.pick({1, 31, 64, 1704, 1096}), outputs = t.pick({1, 33, 250, 96}),
                rank = t.pick({5, 16, 48});
  const Tensor weight = t.values({outputs, inputs}) / std::sqrt(inputs), side = t.values({outputs, rank}) / rank;
  const Tensor bias = t.floats({outputs});
  for (const int64_t rows : {t.pick({1, 7, 8}), t.pick({9, 16, 13}), t.pick({17, 32}), t.pick({33, 301, 150})}) {
    const Tensor x = t.strided({rows, inputs}), side_x = t.values({rows, rank}), residual = t.floats({rows, outputs});
    t.compare(c10::str("a product of ", inputs, " inputs"), [&](at::ScalarType type) {
      const ops::Matrix packed(weight, type), packed_side(side, type);
      return Tensors{
          ops::matmul(x, packed, at::kFloat, {side_x, &packed_side, bias, false, residual}),
          ops::matmul(x, packed, type, {side_x, &packed_side, bias, true}),
          ops::matmul(x, packed, type, {.gelu = true, .residual = residual}),
          ops::matmul(x, packed.slice(outputs > 32 ? 32 : 0, outputs), at::kFloat),
          ops::matmul(residual, packed.transposed(), type),
          ops::matmul(x.t(), ops::Matrix(side_x.t(), type), at::kFloat),
          packed.rows(at::arange(outputs).flip(0).to(t.device)),
      };
    });
  }
}

void norm(const Trial& t) {
  const int64_t rows = t.pick({1, 300, 5}), width = t.pick({6, 31, 128, 4100, 2560});
  const Tensor x = t.strided({rows * width > 50000 ? 3 : rows, width}), weight = t.floats({width});
  for (const Tensor& bias : {Tensor(), t.floats({width})}) {
    const auto norm = [&](const Tensor& like) { return ops::Norm{weight, bias, 1e-5, like.scalar_type()}; };
    t.compare("a norm", {x}, [&](const Tensors& in) { return norm(in[0])(in[0]); });
    t.compare("a fork", {x}, [&](const Tensors& in) {
      const auto [residual, normed] = norm(in[0]).fork(in[0].to(at::kFloat));
      return residual * 2 + normed.value + normed.again().detach();
    });
  }
}

void gate(const Trial& t) {
  const int64_t rows = t.pick({1, 5}), width = t.pick({6, 33, 128, 9216});
  for (const ops::Opening opening : {ops::Opening::kSilu, ops::Opening::kSigmoid}) {
    t.compare("a gate", {t.strided({rows, width}), t.strided({rows, width}) * t.pick({60, 1})},
              [&](const Tensors& in) { return ops::gate(in[0], in[1], opening); });
  }
}

void rotate(const Trial& t) {
  const int64_t rows = t.pick({1, 130, 5}), width = t.pick({10, 33, 64, 256});
  const auto rotation = ops::Rotation::by(t.floats({rows, width / t.pick({2, 8})}));
  const Tensor q = t.strided({rows, 4, width}), k = t.strided({rows, 2, width}), v = t.strided({rows, 2, width});
  t.compare("a rotation", {q}, [&](const Tensors& in) { return ops::rotate(in[0], rotation); });

  const Tensor slots = at::randperm(rows + 9, at::kInt).narrow(0, 0, rows).to(t.device), weights = t.floats({2, width});
  const bool normed = t.pick({0, 1});
  t.compare("remembering", [&](at::ScalarType type) {
    const Tensor cache = at::zeros({2, 2, rows + 9, width}, q.options().dtype(type)).transpose(1, 2);
    const auto norm = [&](int i) { return normed ? ops::HeadNorm({weights[i], {}, 1e-6, type}) : std::nullopt; };
    return Tensors{
        ops::remember(q.to(type), {k.to(type), v.to(type)}, rotation, norm(0), norm(1), {cache[0], cache[1]}, slots),
        cache};
  });
}

void convolve(const Trial& t) {
  const int64_t rows = t.pick({1, 70, 5}), width = t.pick({6, 33, 128, 4104});
  const Tensor sources = at::randint(-1, rows, {rows + 2, 4}, at::kInt).to(t.device), filter = t.floats({4, width});
  t.compare("a convolution", {t.strided({rows, width})},
            [&](const Tensors& in) { return ops::convolve(in[0], sources, filter); });
}

// The last `queries` tokens of a forest, whose keys lie scattered in a cache. Unused slots hold NaN.
void attend_to_cache(const Trial& t, int64_t count, int64_t queries) {
  const int64_t kv_heads = t.pick({1, 3, 2}), heads = kv_heads * t.pick({1, 3, 6, 4}),
                width = t.pick({10, 64, 72, 256});
  const ops::Visibility forest = random_forest(count, t);
  const Tensor slots = at::randperm(count + 9, at::kInt).narrow(0, 0, count).to(t.device);
  const Tensor q = t.values({queries, heads, width}), cache = t.values({2, kv_heads, count + 9, width}).transpose(1, 2);
  cache.fill_(NAN).index_copy_(1, slots.to(at::kLong), t.values({2, count, kv_heads, width}));
  const Tensor first = (forest.first - (count - queries)).clamp_min(0),
               end = (forest.end - (count - queries)).clamp_min(0);
  t.compare(c10::str("attention over ", count, " cached keys"), [&](at::ScalarType type) {
    return Tensors{ops::attend(q.to(type), cache[0].to(type), cache[1].to(type), {first, end, slots})};
  });
}

void prompt_attention(const Trial& t) {
  const int64_t count = t.pick({2, 33, 400, 129}), kv_heads = t.pick({1, 3, 2}), heads = kv_heads * t.pick({1, 3, 4});
  const int64_t width = t.pick({10, 64, 72, 256});
  const Tensors qkv = {t.strided({count, heads, width}), t.strided({count, kv_heads, width}),
                       t.strided({count, kv_heads, width})};
  for (const ops::Visibility& visibility : {random_forest(count, t), ops::Visibility{}})
    t.compare("attention", qkv, [&](const Tensors& in) { return ops::attend(in[0], in[1], in[2], visibility); });
  attend_to_cache(t, ops::kMostDecodeRows + 70, ops::kMostDecodeRows + 1);
}

void decode_attention(const Trial& t) {
  const int64_t count = t.pick({1, 33, 129, 300});
  attend_to_cache(t, count, std::min(count, t.pick({1, 2, 40, 9})));
}

void delta_rule(const Trial& t) {
  const int64_t key_heads = t.pick({2, 1}), heads = key_heads * t.pick({1, 2});
  const int64_t key_width = t.pick({10, 16, 48, 128}), value_width = t.pick({7, 16, 32, 128});
  std::vector<ops::Run> runs;
  for (int64_t i = 0, begin = 0; i < 4; ++i, begin = runs.back().end) {
    runs.push_back({begin, begin + t.pick({1, 2, 33, 70, 17}), t.pick({-1, i - 1, (i + 1) / 2 - 1})});
    if (t.pick({0, 1})) runs.back().initial = t.floats({heads, key_width, value_width});
  }
  const int64_t count = runs.back().end;
  const Tensor log_decay = -at::rand({count, heads}).pow(4) * t.pick({30, 1}), beta = at::rand({count, heads});
  Tensors finals;
  t.compare("the delta rule",
            {t.strided({count, key_heads, key_width}), t.strided({count, key_heads, key_width}),
             t.strided({count, heads, value_width}), log_decay.to(t.device), beta.to(t.device)},
            [&](const Tensors& in) {
              finals.push_back(runs[2].final = at::empty({heads, key_width, value_width}, in[4].options()));
              return ops::delta_rule(in[0], in[1], in[2], in[3], in[4], runs);
            });
  expect_close(finals[0], finals[1], 1e-5, "a final state");
}

// Three rows: one from nothing, one with two given tokens, and one updated in place and followed by a draft.
void delta_step(const Trial& t) {
  const int64_t key_heads = t.pick({1, 2}), taps = t.pick({2, 4});
  const ops::DeltaSizes sizes{key_heads, key_heads * t.pick({1, 2}), t.pick({10, 48, 128}), t.pick({4, 36, 128}), taps};
  const Tensor projected = t.strided({9, sizes.channels() + sizes.values() + 2 * sizes.value_heads});
  const Tensor memories = t.floats({8, 2, sizes.value_heads, sizes.key_width, sizes.value_width});
  const Tensor tails = t.values({8, 2, taps - 1, sizes.channels()});
  ops::DeltaNet net{sizes,
                    1,
                    t.floats({taps, sizes.channels()}),
                    -t.floats({sizes.value_heads}).exp(),
                    t.floats({sizes.value_heads}),
                    {t.floats({sizes.value_width}), {}, 1e-6, t.dtype}};
  t.compare("a Gated DeltaNet step", [&](at::ScalarType type) {
    const Tensor memory = memories.clone(), tail = tails.to(type, /*non_blocking=*/false, /*copy=*/true);
    const auto state = [&](int m, int i) {
      return std::make_shared<ops::RecurrentState>(ops::RecurrentState{memory[m], tail[i]});
    };
    net.norm.dtype = type;
    const ops::Recurrence rows({{0, 1, -1, nullptr, state(0, 0)},
                                {1, 4, -1, state(1, 1), state(2, 2)},
                                {4, 5, -1, state(3, 3), state(3, 4)},
                                {5, 6, 2, nullptr, state(5, 5)},
                                {6, 9, 3, nullptr, state(6, 6)}},
                               taps, t.device);
    return Tensors{net(projected.to(type), rows), memory, tail};
  });
}

void softmax(const Trial& t) {
  const int64_t width = t.pick({9, 100, 4099, 20000}), draws = width > 5000 ? 6 : 40;
  const ops::Distribution distribution{t.pick({0, 10, 7}) / 10.f, t.pick({5, 0}), t.pick({9, 10}) / 10.f,
                                       at::tensor({0, 3}, at::kLong).to(t.device)};
  const Tensor logits = t.floats({6, width}) * t.pick({1, 5}), rows = at::randint(6, {draws}, at::kLong).to(t.device);
  const Tensor keys = random_keys(draws, t);
  const auto run = [&] {
    const ops::Draws drawn = ops::sample(logits, rows, keys, distribution);
    const ops::Scores scores = ops::score(logits.index_select(0, rows), drawn.tokens, distribution, t.dtype);
    expect_close(scores.logprobs, drawn.logprobs, 1e-6, "the trainer's log-probabilities");
    return Tensors{drawn.tokens, drawn.logprobs, scores.d_logits};
  };
  const Tensors actual = run(), expected = with_references(run);
  expect_close(actual[0], expected[0], 0, "tokens");
  expect_close(actual[1], expected[1], 1e-4, "log-probabilities");
  expect_close(actual[2], expected[2], t.tolerance(), "their gradient");
}

void dropout(const Trial& t) {
  const Tensor keys = random_keys(t.pick({1, 7}), t);
  const int64_t width = t.pick({3, 33, 2560});
  t.compare("a dropout mask", [&](at::ScalarType) { return Tensors{ops::dropout_mask(keys, 11, width, 0.3)}; });
}

void advantages(const Trial& t) {
  const Tensor rewards = at::randn({90}, at::kDouble).to(t.device);
  rewards.slice(0, 80).fill_(0.1);
  const auto run = [&] { return ops::advantages(rewards, {0, 1, 9, 80, 90}); };
  expect_close(run(), with_references(run), 1e-12, "advantages");
  expect_close(run().slice(0, 80), at::zeros({10}), 0, "a flat group's advantages");
}

void adamw(const Trial& t) {
  const Tensor start = t.floats({4, t.pick({1, 257, 1000})});
  const ops::AdamStep step{t.pick({1, 30}), 0.1, 0.9, 0.999, 1e-8, 0.5};
  const auto run = [&] {
    const Tensor all = start.clone();
    all[3].square_();
    ops::adamw(all[0], start[1].clone(), 0.7, all.slice(0, 2), step);
    return all;
  };
  expect_close(run(), with_references(run), 1e-5, "weights and moments");
}

// Passes of several sizes replay, with drafts and without. The references then score what they sampled.
void graphs(const Trial& t) {
  const Tiny tiny(at::TensorOptions(t.device).dtype(t.dtype));
  for (const bool drafting : {false, true}) {
    const Tiny::Rollouts sampled =
        tiny.sample({.samples = drafting ? 3 : t.pick({1, 17}), .tokens = 14, .drafting = drafting});
    std::vector<float> expected;
    with_references([&] {
      const Tiny plain(tiny.model->options);
      std::vector<Group> groups = sampled.groups;
      for (Group& group : groups) group.prompt.images = {plain.image};
      for (const Logprobs& each :
           score(*plain.model, plain.adapter.get(), samples_of(groups), plain.distribution, {}).logprobs)
        expected.insert(expected.end(), each.begin(), each.end());
    });
    expect_close(at::tensor(sampled.logprobs), at::tensor(expected), 5 * t.tolerance(), "replayed log-probabilities");
  }
}

}  // namespace

void try_kernel(ops::Kernel kernel, const Trial& trial) {
  constexpr std::array kTrials = {
      matmul,  norm,    gate,       rotate, convolve, prompt_attention, decode_attention, delta_rule, delta_step,
      softmax, dropout, advantages, adamw,  graphs};
  static_assert(kTrials.size() == ops::kKernelNames.size());
  kTrials[size_t(kernel)](trial);
}

}  // namespace dochop::check
