// A model's architecture, in terms that no family owns. lib/engine/spec.ts documents each field and fills them in.
#pragma once

#include <algorithm>

#include "ops/delta_net.h"

namespace dochop {

enum class Mixing { kAttention, kDelta };

struct DecoderSpec {
  std::string prefix;
  std::vector<Mixing> layers;
  int64_t vocabulary, width, mlp_width;
  bool tied_head;
  float norm_epsilon, norm_offset;
  int64_t heads, kv_heads, head_width;
  bool query_key_norm, output_gate;
  std::vector<float> rope_frequencies;
  std::vector<int64_t> rope_axes;
  std::optional<ops::DeltaSizes> delta;

  int64_t count(Mixing kind) const { return std::ranges::count(layers, kind); }
};

enum class TowerKind { kSiglip, kQwen, kIntern };

struct TowerSpec {
  TowerKind kind;
  int32_t image_token;
  int64_t depth, width, mlp_width, heads;
  float norm_epsilon;
  int64_t patch, grid, merge;
  std::vector<float> mean, std;
  std::vector<int64_t> deep_stack;
};

struct ModelSpec {
  DecoderSpec decoder;
  std::optional<TowerSpec> tower;
};

}  // namespace dochop
