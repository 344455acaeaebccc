// The tower of Qwen3.5 and Qwen3-VL: a whole picture at its own size, with learned and rotary positions.
// Patches stay in row order until they are merged; with explicit positions, the blocks do not mind the order.
#include "models/tower.h"

namespace dochop {
namespace {

constexpr int64_t kFrames = 2;  // a still picture fills both
constexpr double kRopeBase = 10000;

class QwenTower final : public Tower {
 public:
  QwenTower(Weights& weights, const TowerSpec& spec, int64_t decoder_width)
      : Tower(weights, spec, "model.visual.patch_embed.proj", kFrames, "model.visual.blocks",
              {.norm1 = "norm1",
               .qkv = {"attn.qkv"},
               .out = "attn.proj",
               .norm2 = "norm2",
               .fc1 = "mlp.linear_fc1",
               .fc2 = "mlp.linear_fc2"}),
        table_(weights.take_floats("model.visual.pos_embed.weight", {spec.grid * spec.grid, spec.width})) {
    const int64_t merged = spec.width * spec.merge * spec.merge;
    const auto add_merger = [&](const std::string& module, int64_t norm_width) {
      mergers_.push_back({weights,
                          {module + ".norm", module + ".linear_fc1", module + ".linear_fc2"},
                          norm_width,
                          spec.norm_epsilon,
                          {merged, merged, decoder_width}});
    };
    // The last merger normalises each patch, and DeepStack's each merged row.
    add_merger("model.visual.merger", spec.width);
    for (size_t i = 0; i < spec.deep_stack.size(); ++i)
      add_merger(c10::str("model.visual.deepstack_merger_list.", i), merged);
  }

 private:
  Tensors encode(const Piece& piece) const override {
    const ops::Rotation rotation = rotation_of(piece);
    Tensors features(mergers_.size());
    Tensor x = embed_patches(piece, positions_of(piece));
    for (int64_t block = 0; block < spec_.depth; ++block) {
      x = run_block(block, x, piece, rotation);
      for (size_t i = 1; i < mergers_.size(); ++i) {
        if (spec_.deep_stack[i - 1] == block) features[i] = mergers_[i](merge(x, piece), piece.lora);
      }
    }
    features[0] = mergers_[0](merge(x, piece), piece.lora);
    return features;
  }

  Tensor positions_of(const Piece& piece) const {
    const Tensor square = table_.view({1, spec_.grid, spec_.grid, spec_.width}).permute({0, 3, 1, 2});
    const Tensor stretched = at::upsample_bilinear2d(square, {piece.rows, piece.columns}, /*align_corners=*/true);
    return stretched.permute({0, 2, 3, 1}).reshape({-1, spec_.width}).contiguous();
  }

  // Half of a head's pairs turn with the row, and half with the column.
  ops::Rotation rotation_of(const Piece& piece) const {
    const int64_t count = spec_.width / spec_.heads / 4;
    const Tensor frequencies = at::pow(kRopeBase, at::arange(count, table_.options()) / count).reciprocal();
    const Tensors places =
        at::meshgrid({at::arange(piece.rows, table_.options()), at::arange(piece.columns, table_.options())}, "ij");
    return ops::Rotation::by(
        at::cat({places[0].flatten().outer(frequencies), places[1].flatten().outer(frequencies)}, 1));
  }

  Tensor table_;
  std::vector<Merger> mergers_;
};

}  // namespace

std::unique_ptr<Tower> load_qwen_tower(Weights& weights, const TowerSpec& spec, int64_t decoder_width) {
  return std::make_unique<QwenTower>(weights, spec, decoder_width);
}

}  // namespace dochop
