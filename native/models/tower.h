// A vision tower with its connector, and the parts that every family's tower is made of.
#pragma once

#include <memory>

#include "models/linear.h"
#include "models/spec.h"
#include "ops/rotary.h"

namespace dochop {

// Of a picture's tokens, which fill it row by row.
struct Extent {
  int64_t rows, columns;
};

class Tower {
 public:
  static std::unique_ptr<Tower> load(Weights& weights, const TowerSpec& spec, int64_t decoder_width);

  virtual ~Tower() = default;

  // Sights::features for a picture, from its views: uint8 [height, width, 3] each.
  Tensors operator()(const Tensors& views, const Lora& lora, bool checkpointing) const;

  // The tokens that a view of this size becomes. Throws if the tower cannot take it.
  Extent extent(int64_t height, int64_t width) const;

  at::Device device() const { return gain_.device(); }

  // Whether tokens have positions in two dimensions, or follow one another as text does.
  bool has_2d_positions() const { return spec_.kind == TowerKind::kQwen; }

 protected:
  // What a tower's blocks call their parts.
  struct BlockNames {
    std::string norm1;
    std::vector<std::string> qkv;  // one fused module, or three
    std::string out, norm2, fc1, fc2;
    std::vector<std::string> scales = {};  // of the two branches, where they have them
    bool exact_gelu = false;
  };

  // A pre-norm transformer block in which every row sees every other.
  class Block {
   public:
    Block(Weights& weights, const TowerSpec& spec, const std::string& module, const BlockNames& names);
    Tensor operator()(const Tensor& x, const Lora& lora, const ops::Rotation& rotation) const;

   private:
    Tensor add_branch(const Tensor& x, int branch, const Linear& last, const Tensor& input, const Lora& lora) const;

    int64_t heads_;
    bool exact_gelu_;
    ops::Norm norm1_, norm2_;
    Linear qkv_, out_, fc1_, fc2_;
    Tensors scales_;
  };

  // Normalise, merge neighbours, linear, GELU, linear: the connector of Qwen and InternVL.
  class Merger {
   public:
    struct Names {
      std::string norm, fc1, fc2;
    };
    Merger(Weights& weights, const Names& names, int64_t norm_width, float epsilon, at::IntArrayRef widths);
    Tensor operator()(const Tensor& merged, const Lora& lora) const;

   private:
    int64_t norm_width_;
    ops::Norm norm_;
    Linear fc1_, fc2_;
  };

  // A tile, or a whole view, on its way through the tower.
  struct Piece {
    Tensor pixels;
    int64_t rows, columns;  // in patches
    Lora lora;
    bool checkpointing;
  };

  // `frames` is how many times the patch embedding expects each patch; 0 if it has no such dimension.
  Tower(Weights& weights, const TowerSpec& spec, const std::string& patch_module, int64_t frames,
        const std::string& blocks_module, const BlockNames& names);

  virtual Tensors encode(const Piece& piece) const = 0;

  // [patches, width], row by row, with `positions` added.
  Tensor embed_patches(const Piece& piece, const Tensor& positions) const;
  Tensor run_block(int64_t index, const Tensor& x, const Piece& piece, const ops::Rotation& rotation = {}) const;
  // Joins each merge × merge square of patches into one row.
  Tensor merge(const Tensor& x, const Piece& piece) const;

  const TowerSpec spec_;

 private:
  int64_t piece_side() const { return has_2d_positions() ? 0 : spec_.grid * spec_.patch; }

  int64_t frames_;
  Tensor gain_, shift_;  // from bytes to normalised values
  ops::Matrix patch_weight_;
  Tensor patch_bias_;
  std::vector<Block> blocks_;
};

std::unique_ptr<Tower> load_siglip_tower(Weights& weights, const TowerSpec& spec, int64_t decoder_width);
std::unique_ptr<Tower> load_qwen_tower(Weights& weights, const TowerSpec& spec, int64_t decoder_width);
std::unique_ptr<Tower> load_intern_tower(Weights& weights, const TowerSpec& spec, int64_t decoder_width);

}  // namespace dochop
