#include "models/mixers.h"

namespace dochop {
namespace {

Tensor by_head(const Tensor& x, int64_t width) { return x.view({x.size(0), -1, width}); }

class SelfAttention final : public Mixer {
 public:
  SelfAttention(Weights& weights, const DecoderSpec& spec, const std::string& module, int64_t layer)
      : layer_(layer),
        head_width_(spec.head_width),
        q_width_(spec.heads * head_width_ * (spec.output_gate ? 2 : 1)),
        kv_width_(spec.kv_heads * head_width_),
        gated_(spec.output_gate),
        qkv_(weights,
             {{module + ".q_proj", q_width_}, {module + ".k_proj", kv_width_}, {module + ".v_proj", kv_width_}},
             spec.width),
        out_(weights, {{module + ".o_proj", spec.width}}, spec.heads * head_width_) {
    if (!spec.query_key_norm) return;
    q_norm_ = load_rms_norm(weights, module + ".q_norm", head_width_, spec.norm_epsilon, spec.norm_offset);
    k_norm_ = load_rms_norm(weights, module + ".k_norm", head_width_, spec.norm_epsilon, spec.norm_offset);
  }

  Tensor operator()(const ops::Norm::Fork& input, const Pass& pass) const override {
    const Tensors qkv = qkv_(input.normed, pass.lora).split_with_sizes({q_width_, kv_width_, kv_width_}, 1);
    // With a gate, each head's query is followed by its gate.
    const Tensors q_and_gate =
        gated_ ? by_head(qkv[0], 2 * head_width_).chunk(2, 2) : Tensors{by_head(qkv[0], head_width_)};
    const Tensor mixed =
        mix(q_and_gate[0], by_head(qkv[1], head_width_), by_head(qkv[2], head_width_), pass).flatten(1);
    if (!gated_) return out_(ops::kept(mixed), pass.lora, input.residual);
    const auto gated = [mixed, gate = q_and_gate[1]] {
      return ops::gate(mixed, gate.flatten(1), ops::Opening::kSigmoid);
    };
    return out_(ops::recomputed(gated), pass.lora, input.residual);
  }

 private:
  Tensor mix(const Tensor& q, const Tensor& k, const Tensor& v, const Pass& pass) const {
    if (!pass.cache) {
      return ops::attend(ops::rotate(q, pass.rotation, q_norm_), ops::rotate(k, pass.rotation, k_norm_), v,
                         pass.visibility);
    }
    const ops::KeysAndValues& cache = (*pass.cache)[layer_];
    return ops::attend(ops::remember(q, {k, v}, pass.rotation, q_norm_, k_norm_, cache, pass.slots), cache.keys,
                       cache.values, pass.visibility);
  }

  int64_t layer_, head_width_, q_width_, kv_width_;
  bool gated_;
  Linear qkv_, out_;
  ops::HeadNorm q_norm_, k_norm_;
};

class GatedDeltaNet final : public Mixer {
 public:
  GatedDeltaNet(Weights& weights, const DecoderSpec& spec, const ops::DeltaSizes& sizes, const std::string& module,
                int64_t layer)
      : in_(weights,
            {{module + ".in_proj_qkv", sizes.channels()},
             {module + ".in_proj_z", sizes.values()},
             {module + ".in_proj_b", sizes.value_heads},
             {module + ".in_proj_a", sizes.value_heads}},
            spec.width),
        out_(weights, {{module + ".out_proj", spec.width}}, sizes.values()),
        net_{
            .sizes = sizes,
            .layer = layer,
            .filter = weights.take_floats(module + ".conv1d.weight", {sizes.channels(), 1, sizes.convolution_taps})
                          .squeeze(1)
                          .t()
                          .contiguous(),
            .decay_rate = -weights.take_floats(module + ".A_log", {sizes.value_heads}).exp(),
            .step_bias = weights.take_floats(module + ".dt_bias", {sizes.value_heads}),
            .norm = load_rms_norm(weights, module + ".norm", sizes.value_width, spec.norm_epsilon, 0),
        } {}

  // Its activations are a dozen times as wide as its input, so training recomputes them rather than keep them.
  Tensor operator()(const ops::Norm::Fork& input, const Pass& pass) const override {
    const auto mix = [this, &pass](const Tensors& in) {
      return net_(in_(ops::kept(in[0]), pass.lora), pass.recurrence);
    };
    return out_(ops::kept(ops::checkpoint(mix, {input.normed.value})), pass.lora, input.residual);
  }

 private:
  Linear in_, out_;
  ops::DeltaNet net_;
};

}  // namespace

std::unique_ptr<Mixer> Mixer::load(Weights& weights, const DecoderSpec& spec, const std::string& module,
                                   int64_t layer) {
  const int64_t among_its_kind = std::count(spec.layers.begin(), spec.layers.begin() + layer, spec.layers[layer]);
  if (spec.layers[layer] == Mixing::kDelta)
    return std::make_unique<GatedDeltaNet>(weights, spec, *spec.delta, module + ".linear_attn", among_its_kind);
  return std::make_unique<SelfAttention>(weights, spec, module + ".self_attn", among_its_kind);
}

}  // namespace dochop
