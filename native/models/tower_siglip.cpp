// SmolVLM's tower: SigLIP on square tiles, then one linear layer over merged patches.
#include "models/tower.h"

namespace dochop {
namespace {

class SiglipTower final : public Tower {
 public:
  SiglipTower(Weights& weights, const TowerSpec& spec, int64_t decoder_width)
      : Tower(weights, spec, "model.vision_model.embeddings.patch_embedding", 0, "model.vision_model.encoder.layers",
              {.norm1 = "layer_norm1",
               .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
               .out = "self_attn.out_proj",
               .norm2 = "layer_norm2",
               .fc1 = "mlp.fc1",
               .fc2 = "mlp.fc2"}),
        positions_(weights.take_floats("model.vision_model.embeddings.position_embedding.weight",
                                       {spec.grid * spec.grid, spec.width})),
        norm_(load_layer_norm(weights, "model.vision_model.post_layernorm", spec.width, spec.norm_epsilon)),
        connector_(weights, {{"model.connector.modality_projection.proj", decoder_width}},
                   spec.width * spec.merge * spec.merge) {}

 private:
  Tensors encode(const Piece& piece) const override {
    Tensor x = embed_patches(piece, positions_);
    for (int64_t i = 0; i < spec_.depth; ++i) x = run_block(i, x, piece);
    return {connector_(ops::kept(merge(norm_(x), piece)), piece.lora)};
  }

  Tensor positions_;
  ops::Norm norm_;
  Linear connector_;
};

}  // namespace

std::unique_ptr<Tower> load_siglip_tower(Weights& weights, const TowerSpec& spec, int64_t decoder_width) {
  return std::make_unique<SiglipTower>(weights, spec, decoder_width);
}

}  // namespace dochop
