#include "engine/prompt.h"

#include <algorithm>

namespace dochop {

void check_tokens(const Model& model, const Tokens& tokens) {
  const int64_t vocabulary = model.spec.decoder.vocabulary;
  for (const int32_t token : tokens) {
    require(token >= 0 && token < vocabulary, "token ", token, " is outside the vocabulary of ", vocabulary);
  }
}

void check_prompt(const Model& model, const Prompt& prompt) {
  require(!prompt.tokens.empty(), "a prompt cannot be empty");
  check_tokens(model, prompt.tokens);
  int64_t needed = 0;
  for (const auto& image : prompt.images) {
    require(image->belongs_to(model.tower.get()), "an image was prepared for another model");
    needed += image->token_count();
  }
  const int64_t found = model.tower ? std::ranges::count(prompt.tokens, model.spec.tower->image_token) : 0;
  require(found == needed, "the prompt has ", found, " image placeholders, but its images make ", needed, " tokens");
}

}  // namespace dochop
