#include "models/model.h"

namespace dochop {
namespace {

void require_multiple(int64_t whole, int64_t part, const char* what) {
  require<ModelError>(whole > 0 && part > 0 && whole % part == 0, what, ": ", whole, " is not a positive multiple of ",
                      part);
}

// The kernels rely on these relations, which no tensor's shape would reveal.
const ModelSpec& checked(const ModelSpec& spec) {
  const DecoderSpec& decoder = spec.decoder;
  require_multiple(decoder.heads, decoder.kv_heads, "attention heads");
  const int64_t pairs = std::ssize(decoder.rope_frequencies);
  require<ModelError>(pairs == std::ssize(decoder.rope_axes) && 2 * pairs <= decoder.head_width, pairs,
                      " rotary pairs do not fit a head of ", decoder.head_width);
  require<ModelError>(decoder.delta.has_value() || decoder.count(Mixing::kDelta) == 0,
                      "Gated DeltaNet's sizes are missing");
  if (decoder.delta)
    require_multiple(decoder.delta->value_heads, decoder.delta->key_heads, "Gated DeltaNet value heads");
  if (spec.tower) {
    const bool rotary = spec.tower->kind == TowerKind::kQwen;
    require_multiple(spec.tower->width, spec.tower->heads * (rotary ? 4 : 1), "the vision tower's width");
    require_multiple(rotary ? spec.tower->merge : spec.tower->grid, spec.tower->merge, "patches across a tile");
    for (const int64_t block : spec.tower->deep_stack) {
      require<ModelError>(block >= 0 && block < spec.tower->depth, "DeepStack names block ", block,
                          ", which does not exist");
    }
  }
  return spec;
}

}  // namespace

Model::Model(const ModelSpec& architecture, Weights weights)
    : spec(checked(architecture)),
      options(at::TensorOptions(weights.device()).dtype(weights.dtype())),
      decoder(weights, spec.decoder),
      tower(spec.tower ? Tower::load(weights, *spec.tower, spec.decoder.width) : nullptr),
      linears(std::move(weights.linears)) {
  weights.require_all_taken();
}

}  // namespace dochop
