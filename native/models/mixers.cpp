#include "models/mixers.h"

#include "ops/autograd.h"
#include "ops/delta.h"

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
    q_norm_ = Norm::rms(weights, module + ".q_norm", head_width_, spec.norm_epsilon, spec.norm_offset);
    k_norm_ = Norm::rms(weights, module + ".k_norm", head_width_, spec.norm_epsilon, spec.norm_offset);
  }

  Tensor operator()(const Linear::Input& input, const Tensor& residual, const Pass& pass) const override {
    const Tensors qkv = qkv_(input, pass.lora).split_with_sizes({q_width_, kv_width_, kv_width_}, 1);
    // With a gate, each head's query is followed by its gate.
    const Tensors q_and_gate =
        gated_ ? by_head(qkv[0], 2 * head_width_).chunk(2, 2) : Tensors{by_head(qkv[0], head_width_)};
    Tensor q = q_and_gate[0], k = by_head(qkv[1], head_width_), v = by_head(qkv[2], head_width_);
    if (q_norm_) q = (*q_norm_)(q), k = (*k_norm_)(k);
    q = ops::rotate(q, pass.rotation), k = ops::rotate(k, pass.rotation);
    if (pass.cache) {
      KeyValueCache::Entry& entry = pass.cache->layers[layer_];
      k = remember(entry.keys, k, pass), v = remember(entry.values, v, pass);
    }
    const Tensor mixed = ops::attend(q, k, v, pass.visibility).flatten(1);
    if (!gated_) return out_(kept(mixed), pass.lora, residual);
    return out_([mixed, gate = q_and_gate[1]] { return ops::gate(mixed, gate.flatten(1), ops::Opening::kSigmoid); },
                pass.lora, residual);
  }

 private:
  static Tensor remember(Tensor& cache, const Tensor& rows, const Pass& pass) {
    if (!cache.defined() || cache.size(0) < pass.cache->slots) {
      // Head by head in memory, which is the order that attention reads.
      const Tensor grown =
          at::empty({rows.size(1), pass.cache->slots * 3 / 2, rows.size(2)}, rows.options()).transpose(0, 1);
      if (cache.defined()) grown.narrow(0, 0, cache.size(0)).copy_(cache);
      cache = grown;
    }
    ops::store_rows(cache, pass.slots, rows);
    return cache;
  }

  int64_t layer_, head_width_, q_width_, kv_width_;
  bool gated_;
  Linear qkv_, out_;
  std::optional<Norm> q_norm_, k_norm_;
};

class GatedDeltaNet final : public Mixer {
 public:
  GatedDeltaNet(Weights& weights, const DecoderSpec& decoder, const std::string& module, int64_t layer)
      : layer_(layer),
        spec_(decoder.delta.value()),
        keys_(spec_.key_heads * spec_.key_width),
        values_(spec_.value_heads * spec_.value_width),
        channels_(2 * keys_ + values_),
        in_(weights,
            {{module + ".in_proj_qkv", channels_},
             {module + ".in_proj_z", values_},
             {module + ".in_proj_b", spec_.value_heads},
             {module + ".in_proj_a", spec_.value_heads}},
            decoder.width),
        out_(weights, {{module + ".out_proj", decoder.width}}, values_),
        norm_(Norm::rms(weights, module + ".norm", spec_.value_width, decoder.norm_epsilon, 0)),
        filter_(weights.take_floats(module + ".conv1d.weight", {channels_, 1, spec_.convolution_taps})
                    .squeeze(1)
                    .t()
                    .contiguous()),
        decay_rate_(-weights.take_floats(module + ".A_log", {spec_.value_heads}).exp()),
        step_bias_(weights.take_floats(module + ".dt_bias", {spec_.value_heads})) {}

  // Its activations are a dozen times as wide as its input, so training recomputes them rather than keep them.
  Tensor operator()(const Linear::Input& input, const Tensor& residual, const Pass& pass) const override {
    const Tensor mixed = ops::checkpoint([this, &pass](const Tensors& in) { return mix(in[0], pass); }, {input()});
    return out_(kept(mixed), pass.lora, residual);
  }

 private:
  Tensor mix(const Tensor& x, const Pass& pass) const {
    const Tensors parts =
        in_(kept(x), pass.lora).split_with_sizes({channels_, values_, spec_.value_heads, spec_.value_heads}, 1);
    const Tensor unfiltered = with_tails(parts[0], pass);
    const Tensor beta = parts[2].to(at::kFloat).sigmoid(),
                 log_decay = decay_rate_ * at::softplus(parts[3] + step_bias_);
    const Tensors qkv = ops::convolve(unfiltered, pass.history, filter_).split_with_sizes({keys_, keys_, values_}, 1);
    const Tensor read =
        ops::delta_rule(by_head(qkv[0], spec_.key_width), by_head(qkv[1], spec_.key_width),
                        by_head(qkv[2], spec_.value_width), log_decay, beta, prepare_runs(unfiltered, pass));
    return ops::gate(norm_(read).flatten(1), parts[1], ops::Opening::kSilu);
  }

  // The rows that Pass::history indexes.
  Tensor with_tails(const Tensor& rows, const Pass& pass) const {
    Tensors all = {rows};
    for (const Segment& segment : pass.segments) {
      if (segment.before) all.push_back(segment.before->layers.at(layer_).tail);
    }
    return all.size() > 1 ? at::cat(all) : rows;
  }

  // Also starts this layer's entry in each state that the pass is to leave.
  std::vector<ops::Run> prepare_runs(const Tensor& unfiltered, const Pass& pass) const {
    std::vector<ops::Run> runs;
    for (const Segment& segment : pass.segments) {
      ops::Run& run = runs.emplace_back(ops::Run{segment.begin, segment.end, segment.parent});
      if (segment.before) run.initial = segment.before->layers.at(layer_).memory;
      if (!segment.after) continue;
      // A state that nothing else continues from is updated in place, which halves its memory traffic.
      run.final = segment.before.use_count() == 1
                      ? run.initial
                      : at::empty({spec_.value_heads, spec_.key_width, spec_.value_width}, filter_.options());
      const Tensor latest = pass.history[segment.end - 1].slice(0, 1);
      Tensor tail = unfiltered.index_select(0, latest.clamp_min(0));
      if (!segment.before) tail.masked_fill_((latest < 0).unsqueeze(1), 0);
      segment.after->layers[layer_] = {run.final, tail};
    }
    return runs;
  }

  int64_t layer_;
  DeltaSpec spec_;
  int64_t keys_, values_, channels_;
  Linear in_, out_;
  Norm norm_;
  Tensor filter_, decay_rate_, step_bias_;
};

}  // namespace

std::unique_ptr<Mixer> Mixer::load(Weights& weights, const DecoderSpec& spec, const std::string& module,
                                   int64_t layer) {
  if (spec.layers[layer] == Mixing::kDelta)
    return std::make_unique<GatedDeltaNet>(weights, spec, module + ".linear_attn", layer);
  return std::make_unique<SelfAttention>(weights, spec, module + ".self_attn", layer);
}

}  // namespace dochop
