// What the engine is asked about: token ids, with pictures in place of their placeholders.
#pragma once

#include "models/model.h"

namespace dochop {

using Tokens = std::vector<int32_t>;

struct Prompt {
  Tokens tokens;
  std::vector<std::shared_ptr<Image>> images = {};  // in the order of their placeholders

  // Prompts about the same page are worth computing together.
  const Image* page() const { return images.empty() ? nullptr : images.front().get(); }
};

struct Reply {
  Tokens tokens;
  // The ascending positions of tokens that were appended, not chosen. They have no log-probability and carry no loss.
  std::vector<int64_t> given = {};

  int64_t chosen_count() const { return std::ssize(tokens) - std::ssize(given); }
};

// These throw an InputError unless the model can take their argument.
void check_tokens(const Model& model, const Tokens& tokens);
void check_prompt(const Model& model, const Prompt& prompt);

}  // namespace dochop
