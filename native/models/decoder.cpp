#include "models/decoder.h"

namespace dochop {
namespace {

// A chunk needs a few hundred rows, or reading the head takes longer than multiplying by it.
constexpr int64_t kLogitsPerChunk = 24 << 20, kLeastChunkRows = 256;
constexpr int64_t kVocabularySlice = 3072;

ops::Matrix load_table(Weights& weights, const std::string& name, const DecoderSpec& spec) {
  return {weights.take(name, {spec.vocabulary, spec.width}), weights.dtype()};
}

ops::Norm load_norm(Weights& weights, const std::string& module, const DecoderSpec& spec) {
  return load_rms_norm(weights, module, spec.width, spec.norm_epsilon, spec.norm_offset);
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
  const auto [mixed, normed] = mlp_norm.fork((*mixer)(mixer_norm.fork(x), pass));
  const Tensors halves = gate_up(normed, pass.lora).chunk(2, 1);
  return down(ops::recomputed([halves] { return ops::gate(halves[1], halves[0], ops::Opening::kSilu); }), pass.lora,
              mixed);
}

Tensor Decoder::operator()(Pass& pass) const {
  const Sights& sights = pass.sights;
  pass.rotation = ops::Rotation::by(pass.positions.index_select(1, axes_).to(at::kFloat) * frequencies_);
  Tensor x = embeddings_.rows(pass.tokens).requires_grad_(at::GradMode::is_enabled());
  if (!sights.features.empty()) x = x.index_copy(0, sights.rows, sights.features[0].to(at::kFloat));
  for (size_t begin = 0, end; begin < layers_.size(); begin = end) {
    // A stretch ends wherever the tower's features are added.
    end = std::min<size_t>(begin + (begin + 1 < sights.features.size() ? 1 : pass.stretch), layers_.size());
    const auto stretch = [this, begin, end, &pass](const Tensors& in) {
      Tensor y = in[0];
      for (size_t i = begin; i < end; ++i) {
        const auto layer = [&layer = layers_[i], &pass](const Tensors& own) { return layer(own[0], pass); };
        y = pass.checkpointing ? ops::checkpoint(layer, {y}) : layer({y});
      }
      return y;
    };
    x = end - begin > 1 ? ops::checkpoint(stretch, {x}) : stretch({x});
    if (end < sights.features.size()) x = x.index_add(0, sights.rows, sights.features[end].to(at::kFloat));
  }
  return norm_(x.index_select(0, pass.wanted));
}

// A log-probability depends on its own row alone, so its gradient is found at once, while the logits are at hand,
// and the backward pass only scales it.
Tensor Decoder::logprobs(const Tensor& hidden, const Tensor& targets, const ops::Distribution& distribution) const {
  const bool training = ops::needs_gradient({hidden});
  const int64_t chunks = (hidden.size(0) - 1) / std::max(kLogitsPerChunk / head_.outputs(), kLeastChunkRows) + 1;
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

// d_logits · head. On a CPU, transposing is a copy, so the head goes in slices.
Tensor Decoder::through_head(const Tensor& d_logits) const {
  if (!d_logits.is_cpu()) return ops::matmul(d_logits, head_.transposed(), at::kFloat);
  Tensor total;
  for (int64_t begin = 0; begin < head_.outputs(); begin += kVocabularySlice) {
    const int64_t end = std::min(begin + kVocabularySlice, head_.outputs());
    total = ops::matmul(d_logits.slice(1, begin, end), head_.slice(begin, end).transposed(), at::kFloat,
                        {.residual = total});
  }
  return total;
}

}  // namespace dochop
