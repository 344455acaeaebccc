// Guesses how a text goes on, from where its last tokens have occurred before. A guess can only save time: every
// position is sampled as usual, and a draft is followed for as long as it agrees.
#pragma once

#include <array>

#include "engine/prompt.h"

namespace dochop {

struct Guess {
  int32_t token;
  int match;      // how many tokens before it matched
  double chance;  // that it, and every guess before it, is right
};
using Draft = std::vector<Guess>;

class Drafter {
 public:
  Draft propose(Tokens text, const std::vector<const Tokens*>& sources, int64_t longest) const;

  // Chances are the hit rates so far of guesses with as long a match.
  void learn(const Guess& guess, bool right);

 private:
  static constexpr int kLongestMatch = 16;

  struct Record {
    double right = 0, tried = 0;
  };
  std::array<Record, kLongestMatch + 1> records_;
};

// How many guesses of each draft to run, for the most expected tokens a second. `rows` are in the pass already, and a
// pass of `balance` rows spends as long on arithmetic as on reading the weights.
std::vector<size_t> worthwhile_lengths(const std::vector<Draft>& drafts, int64_t rows, double balance,
                                       int64_t most_guesses);

}  // namespace dochop
