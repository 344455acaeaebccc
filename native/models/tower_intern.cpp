// InternVL's tower: InternViT on square tiles, with a class token that the connector then drops.
#include "models/tower.h"

namespace dochop {
namespace {

constexpr float kProjectorEpsilon = 1e-5;

class InternTower final : public Tower {
 public:
  InternTower(Weights& weights, const TowerSpec& spec, int64_t decoder_width)
      : Tower(weights, spec, "model.vision_tower.embeddings.patch_embeddings.projection", 0,
              "model.vision_tower.encoder.layer",
              {.norm1 = "layernorm_before",
               .qkv = {"attention.q_proj", "attention.k_proj", "attention.v_proj"},
               .out = "attention.projection_layer",
               .norm2 = "layernorm_after",
               .fc1 = "mlp.fc1",
               .fc2 = "mlp.fc2",
               .scales = {"lambda_1", "lambda_2"},
               .exact_gelu = true}),
        positions_(weights.take_floats("model.vision_tower.embeddings.position_embeddings",
                                       {1, 1 + spec.grid * spec.grid, spec.width})[0]),
        class_token_(weights.take_floats("model.vision_tower.embeddings.cls_token", {1, 1, spec.width})[0] +
                     positions_[0]),
        projector_(weights,
                   {"model.multi_modal_projector.layer_norm", "model.multi_modal_projector.linear_1",
                    "model.multi_modal_projector.linear_2"},
                   merged_width(), kProjectorEpsilon, {merged_width(), decoder_width, decoder_width}) {}

 private:
  int64_t merged_width() const { return spec_.width * spec_.merge * spec_.merge; }

  Tensors encode(const Piece& piece) const override {
    Tensor x = at::cat({class_token_, embed_patches(piece, positions_.slice(0, 1))});
    for (int64_t i = 0; i < spec_.depth; ++i) x = run_block(i, x, piece);
    return {projector_(merge(x.slice(0, 1), piece), piece.lora)};
  }

  Tensor positions_, class_token_;
  Merger projector_;
};

}  // namespace

std::unique_ptr<Tower> load_intern_tower(Weights& weights, const TowerSpec& spec, int64_t decoder_width) {
  return std::make_unique<InternTower>(weights, spec, decoder_width);
}

}  // namespace dochop
