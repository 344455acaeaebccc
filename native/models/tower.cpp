#include "models/tower.h"

#include "ops/attention.h"
#include "ops/autograd.h"

namespace dochop {
namespace {

std::vector<Linear::Part> qkv_parts(const std::string& module, const std::vector<std::string>& names, int64_t width) {
  std::vector<Linear::Part> parts;
  for (const std::string& name : names) parts.push_back({module + name, 3 * width / std::ssize(names)});
  return parts;
}

}  // namespace

std::unique_ptr<Tower> Tower::load(Weights& weights, const TowerSpec& spec, int64_t decoder_width) {
  weights.in_tower = true;
  switch (spec.kind) {
    case TowerKind::kSiglip: return load_siglip_tower(weights, spec, decoder_width);
    case TowerKind::kQwen: return load_qwen_tower(weights, spec, decoder_width);
    case TowerKind::kIntern: return load_intern_tower(weights, spec, decoder_width);
  }
  return nullptr;
}

Tower::Tower(Weights& weights, const TowerSpec& spec, const std::string& patch_module, int64_t frames,
             const std::string& blocks_module, const BlockNames& names)
    : spec_(spec),
      frames_(std::max<int64_t>(frames, 1)),
      gain_((to_tensor(spec.std, weights.device()) * 255).reciprocal().view({3, 1, 1, 1})),
      shift_((-to_tensor(spec.mean, weights.device()) / to_tensor(spec.std, weights.device())).view({3, 1, 1, 1})),
      patch_bias_(weights.take_floats(patch_module + ".bias", {spec.width})) {
  std::vector<int64_t> shape = {spec.width, 3, spec.patch, spec.patch};
  if (frames > 0) shape.insert(shape.begin() + 2, frames);
  patch_weight_ = ops::Matrix(weights.take(patch_module + ".weight", shape).flatten(1), weights.dtype());
  for (int64_t i = 0; i < spec.depth; ++i)
    blocks_.emplace_back(weights, spec, c10::str(blocks_module, '.', i, '.'), names);
}

Extent Tower::extent(int64_t height, int64_t width) const {
  const int64_t cell = spec_.patch * spec_.merge, unit = piece_side() ? piece_side() : cell;
  require(height > 0 && width > 0 && height % unit == 0 && width % unit == 0, "a view's sides must be multiples of ",
          unit, ", not ", width, " × ", height);
  return {height / cell, width / cell};
}

// A tile at a time: its activations then stay in cache.
Tensors Tower::operator()(const Tensors& views, const Lora& lora, bool checkpointing) const {
  std::vector<Tensors> levels(spec_.deep_stack.size() + 1);
  for (const Tensor& view : views) {
    for (const Tensor& strip :
         (device().is_cpu() ? view : send(view, device())).split(piece_side() ? piece_side() : view.size(0))) {
      for (const Tensor& pixels : strip.split(piece_side() ? piece_side() : view.size(1), 1)) {
        const Tensors features =
            encode({pixels, pixels.size(0) / spec_.patch, pixels.size(1) / spec_.patch, lora, checkpointing});
        for (size_t level = 0; level < levels.size(); ++level) levels[level].push_back(features[level]);
      }
    }
  }
  Tensors joined;
  for (const Tensors& level : levels) joined.push_back(at::cat(level));
  return joined;
}

// The convolution's patches do not overlap, so it is a matrix product.
Tensor Tower::embed_patches(const Piece& piece, const Tensor& positions) const {
  const int64_t side = spec_.patch, count = piece.rows * piece.columns;
  const Tensor bytes = piece.pixels.reshape({piece.rows, side, piece.columns, side, 3}).permute({0, 2, 4, 1, 3});
  const Tensor values = bytes.reshape({count, 3, 1, side, side}).to(at::kFloat).mul_(gain_).add_(shift_);
  const Tensor patches = values.expand({count, 3, frames_, side, side}).reshape({count, -1});
  return ops::matmul(patches, patch_weight_, at::kFloat, {.bias = patch_bias_, .residual = positions})
      .requires_grad_(at::GradMode::is_enabled());
}

Tensor Tower::run_block(int64_t index, const Tensor& x, const Piece& piece, const ops::Rotation& rotation) const {
  const auto block = [&block = blocks_[index], lora = piece.lora, rotation](const Tensors& in) {
    return block(in[0], lora, rotation);
  };
  return piece.checkpointing ? ops::checkpoint(block, {x}) : block({x});
}

Tensor Tower::merge(const Tensor& x, const Piece& piece) const {
  const int64_t side = spec_.merge;
  const Tensor squares = x.reshape({piece.rows / side, side, piece.columns / side, side * spec_.width}).transpose(1, 2);
  return squares.reshape({-1, side * side * spec_.width});
}

Tower::Block::Block(Weights& weights, const TowerSpec& spec, const std::string& module, const BlockNames& names)
    : heads_(spec.heads),
      exact_gelu_(names.exact_gelu),
      norm1_(load_layer_norm(weights, module + names.norm1, spec.width, spec.norm_epsilon)),
      norm2_(load_layer_norm(weights, module + names.norm2, spec.width, spec.norm_epsilon)),
      qkv_(weights, qkv_parts(module, names.qkv, spec.width), spec.width, Linear::kBias),
      out_(weights, {{module + names.out, spec.width}}, spec.width, Linear::kBias),
      fc1_(weights, {{module + names.fc1, spec.mlp_width}}, spec.width, Linear::kBias),
      fc2_(weights, {{module + names.fc2, spec.width}}, spec.mlp_width, Linear::kBias) {
  for (const std::string& name : names.scales) scales_.push_back(weights.take_floats(module + name, {spec.width}));
}

Tensor Tower::Block::operator()(const Tensor& x, const Lora& lora, const ops::Rotation& rotation) const {
  throw_if_aborted();
  const auto [stream, seen] = norm1_.fork(x);
  Tensors qkv = qkv_(seen, lora).view({x.size(0), 3, heads_, -1}).unbind(1);
  if (rotation.cos.defined()) qkv[0] = ops::rotate(qkv[0], rotation), qkv[1] = ops::rotate(qkv[1], rotation);
  const Tensor mixed = ops::attend(qkv[0], qkv[1], qkv[2], {});
  const auto [y, normed] = norm2_.fork(add_branch(stream, 0, out_, mixed.flatten(1), lora));
  return add_branch(y, 1, fc2_, exact_gelu_ ? at::gelu(fc1_(normed, lora)) : fc1_.with_gelu(normed, lora), lora);
}

Tensor Tower::Block::add_branch(const Tensor& x, int branch, const Linear& last, const Tensor& input,
                                const Lora& lora) const {
  return scales_.empty() ? last(ops::kept(input), lora, x) : x.addcmul(last(ops::kept(input), lora), scales_[branch]);
}

// `widths` are the input's, the middle's and the output's.
Tower::Merger::Merger(Weights& weights, const Names& names, int64_t norm_width, float epsilon, at::IntArrayRef widths)
    : norm_width_(norm_width),
      norm_(load_layer_norm(weights, names.norm, norm_width, epsilon)),
      fc1_(weights, {{names.fc1, widths[1]}}, widths[0], Linear::kBias),
      fc2_(weights, {{names.fc2, widths[2]}}, widths[1], Linear::kBias) {}

Tensor Tower::Merger::operator()(const Tensor& merged, const Lora& lora) const {
  const Tensor normalised = norm_(merged.reshape({-1, norm_width_})).view(merged.sizes());
  return fc2_(ops::kept(at::gelu(fc1_(ops::kept(normalised), lora))), lora);
}

}  // namespace dochop
