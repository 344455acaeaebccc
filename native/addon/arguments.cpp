#include "addon/arguments.h"

#include "ops/random.h"

namespace dochop::addon {
namespace {

constexpr int kLongestSide = 1 << 17;

// So small that a product of three cannot overflow.
int64_t read_size(const Reader& in) { return in.integer(0, 1 << 20); }

DecoderSpec read_decoder(const Reader& in) {
  const Reader delta = in["delta"];
  return {
      .prefix = in["prefix"].text(),
      .layers = in["layers"].list([](const Reader& layer) {
        return layer.choice<Mixing>({{"attention", Mixing::kAttention}, {"delta", Mixing::kDelta}});
      }),
      .vocabulary = read_size(in["vocabulary"]),
      .width = read_size(in["width"]),
      .mlp_width = read_size(in["mlpWidth"]),
      .tied_head = in["tiedHead"].flag(),
      .norm_epsilon = float(in["normEpsilon"].number()),
      .norm_offset = float(in["normOffset"].number()),
      .heads = read_size(in["heads"]),
      .kv_heads = read_size(in["kvHeads"]),
      .head_width = read_size(in["headWidth"]),
      .query_key_norm = in["queryKeyNorm"].flag(),
      .output_gate = in["outputGate"].flag(),
      .rope_frequencies = in["ropeFrequencies"].numbers<float>(),
      .rope_axes = in["ropeAxes"].numbers<int64_t>(),
      .delta = delta.absent()
                   ? std::nullopt
                   : std::optional(ops::DeltaSizes{read_size(delta["keyHeads"]), read_size(delta["valueHeads"]),
                                                   read_size(delta["keyWidth"]), read_size(delta["valueWidth"]),
                                                   read_size(delta["convolutionTaps"])}),
  };
}

TowerSpec read_tower(const Reader& in) {
  using enum TowerKind;
  return {
      .kind = in["kind"].choice<TowerKind>({{"siglip", kSiglip}, {"qwen", kQwen}, {"intern", kIntern}}),
      .image_token = in["imageToken"].integer<int32_t>(),
      .depth = read_size(in["depth"]),
      .width = read_size(in["width"]),
      .mlp_width = read_size(in["mlpWidth"]),
      .heads = read_size(in["heads"]),
      .norm_epsilon = float(in["normEpsilon"].number()),
      .patch = read_size(in["patch"]),
      .grid = read_size(in["grid"]),
      .merge = read_size(in["merge"]),
      .mean = in["mean"].numbers<float>(),
      .std = in["std"].numbers<float>(),
      .deep_stack = in["deepStack"].numbers<int64_t>(),
  };
}

// A list of integers, such as seed, step and example, as one key.
uint64_t read_key(const Reader& in) {
  uint64_t key = 0;
  for (const int64_t part : in.numbers<int64_t>()) key = subkey(key, part);
  return key;
}

template <class T>
std::vector<T> numbers_or_none(const Reader& in) {
  return in.absent() ? std::vector<T>() : in.numbers<T>();
}

}  // namespace

at::Device read_device(const Reader& in) { return at::Device(in.text() == "cuda" ? "cuda:0" : in.text()); }

ModelSpec read_spec(const Reader& in) {
  return {read_decoder(in["decoder"]), in["tower"].absent() ? std::nullopt : std::optional(read_tower(in["tower"]))};
}

at::ScalarType read_stored_type(const Reader& in) {
  return in.choice<at::ScalarType>({{"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}});
}

StoredTensor read_stored_tensor(const Reader& in) {
  return {in["name"].text(), in["file"].text(), in["offset"].integer(), read_stored_type(in["dtype"]),
          in["shape"].numbers<int64_t>()};
}

Adapter::Target read_target(const Reader& in) {
  return {in["module"].text(), in["rank"].integer(), float(in["scale"].number())};
}

Tensor read_pixels(const Reader& in) {
  const Tensor data = in["data"].tensor<uint8_t>();
  const int64_t height = in["height"].integer(), width = in["width"].integer();
  require(height > 0 && width > 0 && data.numel() == height * width * 3., data.numel(), " bytes are not ", width, " × ",
          height, " RGB pixels");
  return data.view({height, width, 3});
}

ImagePlan read_image_plan(const Reader& in) {
  return {in["filter"].choice<ops::Filter>({{"bicubic", ops::Filter::kBicubic}, {"lanczos", ops::Filter::kLanczos}}),
          in["steps"].list([](const Reader& step) {
            return ImagePlan::Step{step["height"].integer(1, kLongestSide), step["width"].integer(1, kLongestSide),
                                   step["from"].text() == "original", step["view"].flag()};
          })};
}

Prompt read_prompt(const Reader& in) {
  return {in["tokens"].numbers<int32_t>(),
          in["images"].list([](const Reader& image) { return image.handle<Image>(); })};
}

ops::Distribution read_distribution(const Reader& in, const Model& model) {
  const Tokens banned = in["banned"].numbers<int32_t>();
  check_tokens(model, banned);
  return {float(in["temperature"].number()), in["topK"].integer(), float(in["topP"].number()),
          to_tensor(banned, model.device()).to(at::kLong)};
}

Generation read_generation(const Reader& in, const Model& model) {
  Generation generation;
  generation.requests = in["requests"].list([](const Reader& request) {
    return Generation::Request{
        read_prompt(request["prompt"]),
        read_key(request["key"]),
        request["hints"].list(&Reader::numbers<int32_t>),
        std::vector<Completion>(request["samples"].integer(0, 1 << 16)),
        request["openings"].absent() ? std::vector<Tokens>() : request["openings"].list(&Reader::numbers<int32_t>),
        request["keep"].absent() ? 0 : request["keep"].integer()};
  });
  generation.distribution = read_distribution(in["distribution"], model);
  generation.stop_tokens = in["stopTokens"].numbers<int32_t>();
  generation.max_tokens = in["maxTokens"].integer<int32_t>();
  generation.pause_tokens = in["pauseTokens"].numbers<int32_t>();
  const Reader limits = in["limits"];
  if (!limits.absent())
    generation.limits = {limits["sequences"].integer(), limits["rows"].integer(), limits["cacheTokens"].integer()};
  generation.drafting = in["drafting"].flag();
  generation.merging = in["merging"].flag();
  return generation;
}

Group read_group(const Reader& in) {
  return {read_prompt(in["prompt"]), in["rollouts"].list([](const Reader& rollout) {
            return Rollout{
                {rollout["tokens"].numbers<int32_t>(), numbers_or_none<int64_t>(rollout["given"])},
                rollout["reward"].absent() ? 0 : rollout["reward"].number(),
                !rollout["finish"].absent() && rollout["finish"].text() == "length",
                numbers_or_none<float>(rollout["old"]),
                numbers_or_none<float>(rollout["reference"]),
            };
          })};
}

Batching read_batching(const Reader& in) {
  return {in["tokens"].integer(), in["checkpointing"].flag(), float(in["dropout"].number()), read_key(in["dropoutKey"]),
          in["stretch"].absent() ? 1 : std::max<int64_t>(in["stretch"].integer(), 1)};
}

GrpoSettings read_grpo_settings(const Reader& in) {
  using enum GrpoSettings::Denominator;
  return {
      .denominator = in["denominator"].choice<GrpoSettings::Denominator>(
          {{"grpo", kSequence}, {"dapo", kTokens}, {"dr_grpo", kBudget}}),
      .max_tokens = in["maxTokens"].integer<int32_t>(),
      .kl_weight = in["klWeight"].number(),
      .clip_low = in["clipLow"].number(),
      .clip_high = in["clipHigh"].number(),
      .mask_truncated = in["maskTruncated"].flag(),
  };
}

Pair read_pair(const Reader& in) {
  return {in["chosen"].numbers<size_t>(), in["rejected"].numbers<size_t>(), in["reference"].number()};
}

Place read_place(const Reader& in) {
  return {
      .rank = in["rank"].integer<int>(),
      .size = in["size"].integer<int>(),
      .file = in["file"].text(),
      .host = in["host"].text(),
      .port = in["port"].integer<int>(),
      .hosts_store = in["hostsStore"].flag(),
      .attempt = in["attempt"].text(),
      .interface = in["interface"].text(),
      .device = read_device(in["device"]),
  };
}

AdamW::Step read_step(const Reader& in) {
  return {{in["number"].integer(), in["learningRate"].number(), in["beta1"].number(), in["beta2"].number(),
           in["epsilon"].number(), in["weightDecay"].number()},
          in["maxGradientNorm"].number()};
}

}  // namespace dochop::addon
