// A tiny random model with an adapter and a picture, for checks of the whole engine.
// It has both kinds of mixer, every option of attention, and DeepStack.
#pragma once

#include "engine/losses.h"

namespace dochop::check {

struct Tiny {
  explicit Tiny(at::TensorOptions options);

  struct Sampling {
    int64_t samples = 4, tokens = 40;
    bool drafting = true;  // and merging
    Tokens pauses = {};    // each is followed by two given tokens
  };

  struct Rollouts {
    std::vector<Group> groups;  // a sample's reward is its number
    Tokens tokens;              // of all samples, end to end
    Logprobs logprobs;
  };

  // Asks two questions about the picture.
  Rollouts sample(const Sampling& sampling) const;

  std::shared_ptr<Model> model;
  std::shared_ptr<Adapter> adapter;
  std::shared_ptr<Image> image;
  ops::Distribution distribution;
};

}  // namespace dochop::check
