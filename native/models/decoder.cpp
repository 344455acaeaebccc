#include "models/decoder.h"

#include "ops/autograd.h"

namespace dochop {
namespace {

constexpr int64_t kLogitsPerChunk = 24 << 20;
constexpr int64_t kVocabularySlice = 3072;

ops::Matrix load_table(Weights& weights, const std::string& name, const DecoderSpec& spec) {
  return {weights.take(name, {spec.vocabulary, spec.width}), weights.dtype()};
}

Norm load_norm(Weights& weights, const std::string& module, const DecoderSpec& spec) {
  return Norm::rms(weights, module, spec.width, spec.norm_epsilon, spec.norm_offset);
}

}  // namespace

Decoder::Decoder(Weights& weights, const DecoderSpec& spec)
    : embeddings_(load_table(weights, spec.prefix + ".embed_tokens.weight", spec)),
      head_(spec.tied_head ? embeddings_ : load_table(weights, "lm_head.weight", spec)),
      norm_(load_norm(weights, spec.prefix + ".norm", spec)),
      frequencies_(to_tensor(spec.rope_frequencies, weights.device())),
      axes_(to_tensor(spec.rope_axes, weights.device())) {
  for (size_t i = 0; i < spec.layers.size(); ++i) {
    throw_if_aborted();
    const std::string layer = c10::str(spec.prefix, ".layers.", i), mlp = layer + ".mlp";
    layers_.push_back({
        load_norm(weights, layer + ".input_layernorm", spec),
        Mixer::load(weights, spec, layer, i),
        load_norm(weights, layer + ".post_attention_layernorm", spec),
        Linear(weights, {{mlp + ".gate_proj", spec.mlp_width}, {mlp + ".up_proj", spec.mlp_width}}, spec.width),
        Linear(weights, {{mlp + ".down_proj", spec.width}}, spec.mlp_width),
    });
  }
}

// The residual stream is float whatever the weights are.
Tensor Decoder::Layer::operator()(const Tensor& x, const Pass& pass) const {
  throw_if_aborted();
  const Tensor mixed = (*mixer)(mixer_norm.of(x), x, pass);
  const Tensors halves = gate_up(mlp_norm.of(mixed), pass.lora).chunk(2, 1);
  return down([halves] { return ops::gate(halves[1], halves[0], ops::Opening::kSilu); }, pass.lora, mixed);
}

ops::Rotation Decoder::rotation(const Tensor& positions) const {
  return ops::Rotation::by(positions.index_select(1, axes_).to(at::kFloat) * frequencies_);
}

Tensor Decoder::operator()(const Tensor& tokens, const Sights& sights, const Pass& pass, const Tensor& wanted,
                           bool checkpointing) const {
  Tensor x = embeddings_.rows(tokens).requires_grad_(at::GradMode::is_enabled());
  if (!sights.features.empty()) x = x.index_copy(0, sights.rows, sights.features[0].to(at::kFloat));
  for (size_t i = 0; i < layers_.size(); ++i) {
    const auto layer = [&layer = layers_[i], &pass](const Tensors& in) { return layer(in[0], pass); };
    x = checkpointing ? ops::checkpoint(layer, {x}) : layer({x});
    if (i + 1 < sights.features.size()) x = x.index_add(0, sights.rows, sights.features[i + 1].to(at::kFloat));
  }
  return norm_(x.index_select(0, wanted));
}

// A log-probability depends on its own row alone, so its gradient is found at once, while the logits are at hand,
// and the backward pass only scales it.
Tensor Decoder::logprobs(const Tensor& hidden, const Tensor& targets, const ops::Distribution& distribution) const {
  const bool training = ops::needs_gradient({hidden});
  const int64_t chunks = (hidden.size(0) * head_.outputs() - 1) / kLogitsPerChunk + 1;
  const Tensors states = hidden.detach().chunk(chunks), tokens = targets.chunk(chunks);
  Tensors values, slopes;
  for (size_t i = 0; i < states.size(); ++i) {
    throw_if_aborted();
    const ops::Scores scores =
        ops::score(logits(states[i]), tokens[i], distribution, training ? std::optional(head_.dtype()) : std::nullopt);
    values.push_back(scores.logprobs);
    if (training) slopes.push_back(through_head(scores.d_logits));
  }
  return ops::differentiable(at::cat(values), {hidden}, [slopes](const Tensor& d_values) -> Tensors {
    return {at::cat(slopes) * d_values.unsqueeze(1)};
  });
}

// d_logits · head, in slices, so that the head is never transposed whole.
Tensor Decoder::through_head(const Tensor& d_logits) const {
  Tensor total;
  for (int64_t begin = 0; begin < head_.outputs(); begin += kVocabularySlice) {
    const int64_t end = std::min(begin + kVocabularySlice, head_.outputs());
    total = ops::matmul(d_logits.slice(1, begin, end), head_.slice(begin, end).transposed(), at::kFloat,
                        {.residual = total});
  }
  return total;
}

}  // namespace dochop
