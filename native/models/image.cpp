#include "models/image.h"

namespace dochop {
namespace {

// One picture at a time, because each takes every core.
std::function<Tensors()> started_now(std::function<Tensors()> resize) {
  static std::mutex turn;
  const auto in_turn = [resize] {
    const std::lock_guard lock(turn);
    return resize();
  };
  return [ready = std::async(std::launch::async, in_turn).share()] { return ready.get(); };
}

}  // namespace

Tensors ImagePlan::views(const Tensor& pixels) const {
  Tensors found;
  Tensor previous = pixels;
  for (const Step& step : steps) {
    previous = ops::resize(step.from_original ? pixels : previous, step.height, step.width, filter);
    if (step.is_view) found.push_back(previous);
  }
  return found;
}

Image::Image(const std::shared_ptr<const Tower>& tower, const Tensor& pixels, const ImagePlan& plan,
             bool for_adapted_tower)
    : tower_(tower), views_([=] { return plan.views(pixels); }), keeps_pixels_(for_adapted_tower) {
  for (const ImagePlan::Step& step : plan.steps) {
    if (!step.is_view) continue;
    const Extent view = tower->extent(step.height, step.width);
    // Several views have no common grid, so their tokens form one column.
    extent_ = token_count() == 0 ? view : Extent{token_count() + view.rows * view.columns, 1};
  }
  require(token_count() > 0, "an image plan must have a view");
  if (!tower->device().is_cpu()) views_ = started_now(views_);
}

Tensors Image::features(const Adapter* adapter, bool checkpointing) {
  const auto tower = tower_.lock();
  require<Error>(tower != nullptr, "the model has been disposed");
  if (adapter && adapter->adapts_tower()) {
    require(keeps_pixels_, "this image was not prepared for an adapter that changes the vision tower");
    return (*tower)(views_(), {adapter}, checkpointing);
  }
  if (frozen_features_.empty()) {
    const at::NoGradGuard no_grad;
    frozen_features_ = (*tower)(views_(), {}, false);
    if (!keeps_pixels_) views_ = nullptr;
  }
  return frozen_features_;
}

}  // namespace dochop
