// A picture in a prompt. Prompts that hold the same Image share its tokens, and a frozen tower sees it only once.
#pragma once

#include <future>

#include "models/tower.h"
#include "ops/resize.h"

namespace dochop {

// See ImagePlan in lib/engine/spec.ts.
struct ImagePlan {
  struct Step {
    int64_t height, width;
    bool from_original, is_view;
  };
  ops::Filter filter;
  std::vector<Step> steps;

  Tensors views(const Tensor& pixels) const;
};

class Image {
 public:
  // Only an image made `for_adapted_tower` keeps its pixels once the frozen tower has seen it.
  // For a tower on a GPU, resizing starts at once, on a thread of its own.
  Image(const std::shared_ptr<const Tower>& tower, const Tensor& pixels, const ImagePlan& plan, bool for_adapted_tower);

  bool belongs_to(const Tower* tower) const { return tower && tower == tower_.lock().get(); }
  int64_t token_count() const { return extent_.rows * extent_.columns; }
  Extent extent() const { return extent_; }

  Tensors features(const Adapter* adapter, bool checkpointing);

 private:
  std::weak_ptr<const Tower> tower_;  // an image does not keep a disposed model in memory
  std::function<Tensors()> views_;
  bool keeps_pixels_;
  Extent extent_{0, 1};
  Tensors frozen_features_;
};

}  // namespace dochop
